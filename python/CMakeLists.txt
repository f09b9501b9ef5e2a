find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)

# The folder of a Python package, found without importing it.
function(jitgemm_find_python_package name variable)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import importlib.util as u; print(*u.find_spec('${name}').submodule_search_locations, sep=';')"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${variable} ${folder} PARENT_SCOPE)
endfunction()

jitgemm_find_python_package(nanobind nanobind_folder)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder}/cmake)

# The exchange table needs DLPack 1.3, which distributions lack. On PyPI its header comes with apache-tvm-ffi.
jitgemm_find_python_package(tvm_ffi tvm_ffi_folder)
find_path(JITGEMM_DLPACK_INCLUDE_DIR dlpack/dlpack.h HINTS ${tvm_ffi_folder}/include NO_DEFAULT_PATH)
if(JITGEMM_DLPACK_INCLUDE_DIR)
  jitgemm_header_library(jitgemm_dlpack ${JITGEMM_DLPACK_INCLUDE_DIR})
else()
  jitgemm_fetch(dlpack dmlc/dlpack v1.3 SOURCE_SUBDIR none)
  jitgemm_header_library(jitgemm_dlpack ${dlpack_SOURCE_DIR}/include)
endif()

nanobind_add_module(jitgemm_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN jitgemm
  binding/argument.cpp binding/arrays.cpp binding/call.cpp binding/module.cpp binding/operations.cpp
  binding/planning.cpp)
get_target_property(nanobind_library jitgemm_python LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX ^nanobind)
target_compile_options(${nanobind_library} PRIVATE -Wno-shadow)
target_link_libraries(jitgemm_python PRIVATE jitgemm::jitgemm jitgemm_dlpack)
set_target_properties(jitgemm_python PROPERTIES OUTPUT_NAME _core INSTALL_RPATH $ORIGIN/lib)
# A RUNPATH would hide the interpreter's own path. Under conda that has the newer libstdc++ that PyTorch needs.
target_link_options(jitgemm_python PRIVATE LINKER:--disable-new-dtags)

# The component is the whole package, as it lies in site-packages.
set(package COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY jitgemm DESTINATION . ${package} PATTERN __pycache__ EXCLUDE)
install(FILES jitgemm_compat.pth _jitgemm_switch.py DESTINATION . ${package})
install(TARGETS jitgemm_python DESTINATION jitgemm ${package})
install(TARGETS jitgemm LIBRARY DESTINATION jitgemm/lib ${package} NAMELINK_SKIP)
if(JITGEMM_BUILD_TOOLS)
  add_dependencies(jitgemm_python jitgemm_cli)
  set_property(TARGET jitgemm_cli APPEND PROPERTY INSTALL_RPATH $ORIGIN/../lib)
  install(TARGETS jitgemm_cli DESTINATION jitgemm/bin ${package})
  install(TARGETS jitgemm_emulator DESTINATION jitgemm/lib ${package})
endif()
