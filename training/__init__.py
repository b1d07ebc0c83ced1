"""Scripts that rebuild the bundled models. They are not part of the installed package."""
