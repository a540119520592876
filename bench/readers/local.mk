EXTRA_DIST += bench/readers/readers.py
