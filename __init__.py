"""Unswayed measures what peer pressure does to language models and to the safeguards built on them."""
