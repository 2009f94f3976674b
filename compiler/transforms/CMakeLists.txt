ingot_library(IngotTransforms
  SOURCES
    CleanUp.cpp
    Evaluate.cpp
    FoldBatchNorm.cpp
    Hoist.cpp
    LayoutIsland.cpp
    MergeProducts.cpp
    Permutations.cpp
    Pipeline.cpp
    PropagateLayout.cpp
    Prune.cpp
    RecognizeAttention.cpp
    RecognizeGelu.cpp
    RecognizeLayerNorm.cpp
    RemoveTrainingOps.cpp
    Rewriting.cpp
  LINK IngotDialect IngotLowering IngotOutput)
