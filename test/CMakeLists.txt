configure_file(lit/lit.site.cfg.py.in lit/lit.site.cfg.py @ONLY)

find_package(GTest REQUIRED)
add_subdirectory(unit)
add_subdirectory(driver)
