EXTRA_DIST += bench/jvm/Churn.java bench/jvm/java_sources.py bench/jvm/jvm_overhead.py
