add_executable(ingot-unit-tests ExtentPropertyTest.cpp ExtentTest.cpp)
target_link_libraries(ingot-unit-tests PRIVATE IngotDialect GTest::gtest_main)
