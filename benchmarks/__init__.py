"""Speed and memory beside the stock tools. Run each from the clone: python -m benchmarks.NAME --help"""
