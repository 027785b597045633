"""The pages of the site, and the files that it offers."""
