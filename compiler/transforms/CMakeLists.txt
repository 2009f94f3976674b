file(GLOB sources CONFIGURE_DEPENDS *.cpp)
ingot_library(IngotTransforms
  SOURCES ${sources}
  LINK IngotDialect IngotLowering IngotOutput)
