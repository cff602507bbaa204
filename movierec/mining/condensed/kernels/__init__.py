"""The kernels of closed and maximal itemsets, generators and rule bases."""
