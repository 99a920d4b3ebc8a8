// The CUDA driver, as far as Triton's launcher calls it. Each launch is passed on to the test.
typedef void (*Observer)(void* function, unsigned programs, void* stream, void* parameters);
Observer observer;

// The start of a CUlaunchConfig.
typedef struct {
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
} Config;

int cuLaunchKernelEx(const Config* config, void* function, void** parameters, void** extra) {
  observer(function, config->grid[0], config->stream, parameters);
  return 0;
}

int cuLaunchKernel(void* function, unsigned x, unsigned y, unsigned z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned shared_bytes, void* stream,
                   void** parameters, void** extra) {
  observer(function, x, stream, parameters);
  return 0;
}

int cuCtxGetCurrent(void** context) {
  *context = &observer;
  return 0;
}

int cuPointerGetAttribute(void** on_device, int attribute, void* pointer) {
  *on_device = pointer;
  return 0;
}
