file(GLOB sources CONFIGURE_DEPENDS *.cpp cpu/*.cpp)
ingot_library(IngotLowering
  SOURCES ${sources}
  LINK IngotDialect)
