add_subdirectory(emulator)
add_subdirectory(support)
add_subdirectory(bench)
add_subdirectory(cli)
