"""The environment variable by which the runner selects the format of a notebook's figures."""

FIGURES_VARIABLE = "MOVIEREC_FIGURES"
FOR_PAGES = "pages"  # SVG; any other value gives PNG
SVG = "image/svg+xml"
