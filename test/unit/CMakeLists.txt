add_executable(ingot-unit-tests ExtentPropertyTest.cpp ExtentTest.cpp ModelTest.cpp)
target_link_libraries(ingot-unit-tests PRIVATE IngotImport GTest::gtest_main)
set_source_files_properties(ModelTest.cpp PROPERTIES
  COMPILE_DEFINITIONS PADDLE_FIXTURES="${PROJECT_SOURCE_DIR}/test/e2e/paddle_fixtures")
