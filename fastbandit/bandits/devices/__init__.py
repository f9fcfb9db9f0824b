"""Where a study's arrays lie and its kernels run: the CPU, or a GPU."""
