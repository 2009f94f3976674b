ingot_library(IngotOutput
  SOURCES Codegen.cpp Descriptor.cpp Exports.cpp Features.cpp Glibc.cpp Header.cpp
          HostPieces.cpp Jit.cpp
          LibraryModule.cpp Link.cpp Names.cpp Parts.cpp Ptx.cpp StagedFile.cpp Targets.cpp
          Weights.cpp WeightsFile.cpp
  LINK IngotEmbeddedRuntime IngotLowering lldELF lldCommon)

configure_file(Version.h.in Version.h)
