"""Times Ingot beside other inference engines on real models. Run it with ./dev bench."""
