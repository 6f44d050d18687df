typedef unsigned char u8;

__global__ void far(const u8 *x, u8 *out, unsigned long n) { out[n] = x[n]; }

void in_other(const u8 *x, u8 *out, unsigned long n) { far<<<1, 1>>>(x, out, n); }
void only_in_other(const u8 *x, u8 *out, unsigned long n) { in_other(x, out, n); }
