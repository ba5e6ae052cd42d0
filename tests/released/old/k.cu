__global__ void left_out() {}
