add_executable(ingot-unit-tests DiagnosticsTest.cpp ExtentPropertyTest.cpp ExtentTest.cpp
                                ModelTest.cpp)
target_link_libraries(ingot-unit-tests PRIVATE IngotCompiler GTest::gtest_main)
set_source_files_properties(ModelTest.cpp PROPERTIES
  COMPILE_DEFINITIONS PADDLE_FIXTURES="${PROJECT_SOURCE_DIR}/test/e2e/paddle_fixtures")
