// CANN and torch_npu, as far as triton-ascend's launcher names them. Each launch is passed on to
// the test. The profiler is never on, so its part only has to compile.
#include <Python.h>
#include <sys/syscall.h>

#include <string>
#include <vector>

extern "C" {
void (*observer)(const void* function, unsigned programs, void* stream, void* parameters);
}

using rtStream_t = void*;
enum rtError_t { RT_ERROR_NONE };

inline rtError_t rtKernelLaunch(const void* function, unsigned programs, void* parameters, size_t,
                                void*, rtStream_t stream) {
  observer(function, programs, stream, parameters);
  return RT_ERROR_NONE;
}

inline rtError_t rtGetC2cCtrlAddr(uint64_t*, uint32_t*) { return RT_ERROR_NONE; }

namespace at {
enum { kPrivateUse1, kByte };
struct TensorOptions {
  TensorOptions device(int) { return {}; }
  TensorOptions dtype(int) { return {}; }
};
}  // namespace at

namespace at_npu::native {
struct OpCommand {
  OpCommand& Name(const char*) { return *this; }
  template <class Handler>
  OpCommand& SetCustomHandler(Handler handler) {
    handler();
    return *this;
  }
  void Run() {}
};
}  // namespace at_npu::native

enum {
  MSPROF_ADDTIONAL_INFO_DATA_LENGTH = 1,
  MSPROF_GE_TASK_TYPE_AIV,
  MSPROF_GE_TENSOR_DATA_NUM = 8,
  MSPROF_GE_TENSOR_DATA_SHAPE_LEN,
  MSPROF_GE_TENSOR_TYPE_INPUT,
  MSPROF_GE_TENSOR_TYPE_OUTPUT,
  MSPROF_REPORT_NODE_BASIC_INFO_TYPE,
  MSPROF_REPORT_NODE_CONTEXT_ID_INFO_TYPE,
  MSPROF_REPORT_NODE_LAUNCH_TYPE,
  MSPROF_REPORT_NODE_LEVEL,
  MSPROF_REPORT_NODE_TENSOR_INFO_TYPE,
};

// Every field of every one of the profiler's records.
struct Record {
  long beginTime, blockDim, ctxIdNum, ctxIds[1], dataType, endTime, format, itemId, level,
      magicNumber, opName, opType, profSwitch, reserve, shape[1], taskType, tensorNum, tensorType,
      threadId, timeStamp, type;
  Record *data, *tensorData;
};
struct MsprofCompactInfo : Record {
  struct {
    Record nodeBasicInfo;
  } data;
};
using MsprofAdditionalInfo = Record;
using MsprofApi = Record;
using MsprofCommandHandle = Record;
using MsprofContextIdInfo = Record;
using MsprofTensorInfo = Record;

long MsprofGetHashId(const char*, size_t);
int MsprofReportAdditionalInfo(bool, void*, size_t);
int MsprofReportCompactInfo(int, void*, size_t);
extern "C" int MsprofRegisterCallback(unsigned, int (*)(unsigned, void*, unsigned)) { return 0; }
