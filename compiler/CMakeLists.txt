add_subdirectory(import)
add_subdirectory(output)
add_subdirectory(transforms)
