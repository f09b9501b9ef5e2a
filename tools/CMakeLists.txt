add_subdirectory(support)
add_subdirectory(bench)
add_subdirectory(cli)
