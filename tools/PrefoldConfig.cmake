# find_package(Prefold) gives prefold_add_module, which folds a module as part of a build. See docs/builds.md.

if(CMAKE_VERSION VERSION_LESS 3.20)
  message(FATAL_ERROR "prefold needs CMake 3.20, in which every generator reads depfiles")
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.20)

# Installed, this file is in share/cmake/Prefold.
find_program(PREFOLD_EXECUTABLE prefold HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../bin" REQUIRED)

function(prefold_add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ALL" "INPUT;OUTPUT;POLICY;PRESET;ROUTINES;RUN_ON;EXPORT_PARAMETERS;REPORT"
                        "PASSES;PARAMETERS;OPTIONS;DEPENDS")
  if(DEFINED arg_UNPARSED_ARGUMENTS OR "${arg_KEYWORDS_MISSING_VALUES}" MATCHES "POLICY|PRESET|ROUTINES|RUN_ON"
     OR NOT DEFINED arg_INPUT OR NOT DEFINED arg_OUTPUT
     OR (DEFINED arg_POLICY AND DEFINED arg_PRESET))
    message(FATAL_ERROR "prefold_add_module(${name}) takes INPUT, OUTPUT, POLICY or PRESET, and its other keywords, "
                        "but got: ${ARGN}")
  endif()

  set(words "")
  set(inputs "")
  set(outputs "")
  set(folders "")
  set(flags INPUT "" POLICY --policy ROUTINES --routines PARAMETERS --parameters
            OUTPUT -o EXPORT_PARAMETERS --export-parameters REPORT --report)
  while(flags)
    list(POP_FRONT flags keyword flag)
    foreach(file IN LISTS arg_${keyword})
      if(keyword MATCHES "^(OUTPUT|EXPORT_PARAMETERS|REPORT)$")
        cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}" NORMALIZE)
        cmake_path(GET file PARENT_PATH folder)
        list(APPEND outputs "${file}")
        list(APPEND folders "${folder}")
        set_property(GLOBAL PROPERTY "prefold makes ${file}" ${name})
      else()
        if(NOT file MATCHES "^\\$<")
          cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" NORMALIZE)
        endif()
        # Without its target too, parallel Make would run the earlier fold twice at once.
        get_property(maker GLOBAL PROPERTY "prefold makes ${file}")
        list(APPEND inputs "${file}" ${maker})
      endif()
      list(APPEND words ${flag} "${file}")
    endforeach()
  endwhile()
  if(DEFINED arg_PRESET)
    list(APPEND words --policy "${arg_PRESET}")
  endif()
  if(DEFINED arg_RUN_ON)
    list(APPEND words --run-on "${arg_RUN_ON}")
  endif()
  if(DEFINED arg_PASSES)
    list(JOIN arg_PASSES "," passes)
    list(APPEND words --passes "${passes}")
  endif()

  # The depfile adds what only prefold can find: shards, and routines' sources and headers.
  set(depfile "${CMAKE_CURRENT_BINARY_DIR}/${name}.prefold.d")
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND "${CMAKE_COMMAND}" -E make_directory ${folders}
    COMMAND "${PREFOLD_EXECUTABLE}" ${words} --depfile "${depfile}" ${arg_OPTIONS}
    DEPENDS ${inputs} ${arg_DEPENDS} "${PREFOLD_EXECUTABLE}"
    DEPFILE "${depfile}"
    COMMENT "Folding ${arg_INPUT}"
    VERBATIM)
  add_custom_target(${name} DEPENDS ${outputs})
  if(arg_ALL)
    set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL OFF)
  endif()
endfunction()

cmake_policy(POP)
