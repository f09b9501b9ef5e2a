#include "arrays.hpp"

#include <array>
#include <climits>
#include <span>
#include <unordered_map>
#include <vector>

#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

namespace jitgemm::python {
namespace {

struct KnownType {
  DType dtype;
  DLDataTypeCode code;
  std::string_view numpy_name;
};

constexpr std::array<KnownType, 8> kTypes{{{DType::bf16, kDLBfloat, "bfloat16"},
                                           {DType::f16, kDLFloat, "float16"},
                                           {DType::f32, kDLFloat, "float32"},
                                           {DType::i8, kDLInt, "int8"},
                                           {DType::i32, kDLInt, "int32"},
                                           {DType::e4m3, kDLFloat8_e4m3fn, "float8_e4m3fn"},
                                           {DType::e5m2, kDLFloat8_e5m2, "float8_e5m2"},
                                           {DType::e8m0, kDLFloat8_e8m0fnu, "float8_e8m0fnu"}}};

std::string printed(const Argument& array, const char* attribute) {
  const nb::object value = array.value().attr(attribute);
  return nb::str(nb::handle(value)).c_str();
}

template <class Test>
DType dtype_of(const Argument& array, Test matches) {
  if (const auto* known = std::ranges::find_if(kTypes, matches); known != kTypes.end()) return known->dtype;
  std::string complaint = "holds " + printed(array, "dtype") + ", but the types are";
  for (const KnownType& type : kTypes)
    complaint.append(&type == kTypes.data() ? " " : ", ").append(type.numpy_name);
  array.refuse(complaint);
}

Dims dims_of(const Argument& array, std::span<const std::int64_t> values) {
  if (values.size() > Dims::kMaxAxes)
    array.refuse("has " + std::to_string(values.size()) +
                 " axes, but a view has at most 6; merge some leading axes");
  return values;
}

/// Null if the type has none. The GIL guards the map, which keeps each type alive so that no other can take
/// its address.
const DLPackExchangeAPI* table_of(nb::handle type) {
  static std::unordered_map<PyObject*, const DLPackExchangeAPI*> tables;
  if (const auto known = tables.find(type.ptr()); known != tables.end()) return known->second;
  const nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  const auto* table = capsule.is_none()
                          ? nullptr
                          : static_cast<const DLPackExchangeAPI*>(nb::cast<nb::capsule>(capsule).data());
  if (table != nullptr && (table->header.version.major != DLPACK_MAJOR_VERSION ||
                           table->dltensor_from_py_object_no_sync == nullptr))
    table = nullptr;
  return tables[type.inc_ref().ptr()] = table;
}

std::string name_of(DLDevice device) {
  return device.device_type == kDLCPU ? "the CPU" : "GPU " + std::to_string(device.device_id);
}

}  // namespace

Output Arrays::view_of(const Argument& array, bool is_written) {
  if (!array) return {};
  const DLPackExchangeAPI* const table = table_of(array.value().type());
  return table != nullptr ? exchanged(array, *table) : described(array, is_written);
}

Output Arrays::exchanged(const Argument& array, const DLPackExchangeAPI& table) {
  if (refuses_gradients_ && nb::getattr(array.value(), "requires_grad"_name, Py_False).is(Py_True)) {
    framework_.attr("refuse_gradient")(array.name());
  }
  DLTensor tensor;
  if (table.dltensor_from_py_object_no_sync(array.value().ptr(), &tensor) != 0) {
    nb::python_error cause;
    nb::raise_from(cause, PyExc_TypeError, "%s is not a dense array in memory", array.name().c_str());
  }
  note_device(array, tensor.device, &table);
  const auto axes = static_cast<std::size_t>(tensor.ndim);
  const std::span strides(tensor.strides, tensor.strides != nullptr ? axes : 0);
  // PyTorch only notes that the imaginary part of a conjugate is negated. Such a part has no stride of 1.
  if (std::ranges::count(strides, 1) == 0 && nb::hasattr(array.value(), "is_neg"_name) &&
      array.value().attr("is_neg"_name)().is(Py_True))
    array.refuse("is a negated view, whose memory has the other sign; call resolve_neg() on it");
  return {.data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
          .dtype = dtype_of(array,
                            [&](const KnownType& type) {
                              return type.code == tensor.dtype.code &&
                                     size_of(type.dtype) * CHAR_BIT == tensor.dtype.bits &&
                                     tensor.dtype.lanes == 1;
                            }),
          .shape = dims_of(array, {tensor.shape, axes}),
          .strides = dims_of(array, strides)};
}

Output Arrays::described(const Argument& array, bool is_written) {
  using Numbers = std::vector<std::int64_t>;
  const auto [address, name, shape, strides, gpu] =
      nb::cast<std::tuple<std::uintptr_t, std::string, Numbers, Numbers, int>>(
          framework_.attr("describe")(array.value(), array.name(), is_written));
  note_device(array, gpu < 0 ? DLDevice{kDLCPU, 0} : DLDevice{kDLCUDA, gpu}, nullptr);
  return {
      .data = reinterpret_cast<void*>(address),
      .dtype = dtype_of(array, [&wanted = name](const KnownType& type) { return type.numpy_name == wanted; }),
      .shape = dims_of(array, shape),
      .strides = dims_of(array, strides)};
}

void Arrays::note_device(const Argument& array, DLDevice device, const DLPackExchangeAPI* table) {
  if (device.device_type != kDLCUDA && device.device_type != kDLCPU)
    array.refuse("is on " + printed(array, "device") + ", which is not a CUDA device");
  if (!first_.is_valid()) {
    first_ = nb::borrow(array.value());
    device_ = device;
    table_ = table;
  } else if (device.device_type != device_.device_type || device.device_id != device_.device_id) {
    array.refuse("is on " + name_of(device) + ", but the first operand is on " + name_of(device_));
  }
}

Launch Arrays::launch() {
  void* stream = nullptr;
  if (device_.device_type == kDLCUDA && table_ == nullptr) {
    stream = reinterpret_cast<void*>(nb::cast<std::uintptr_t>(framework_.attr("current_stream")(first_)));
  } else if (device_.device_type == kDLCUDA &&
             table_->current_work_stream(kDLCUDA, device_.device_id, &stream) != 0) {
    throw nb::python_error();
  }
  const auto allocate = [this](std::size_t bytes) {
    const nb::gil_scoped_acquire lock;
    workspace_ = framework_.attr("empty")(first_, nb::make_tuple(bytes), "i8");
    const Argument all(nb::none(), {}, nullptr);
    return output(Argument(workspace_, "the workspace"_name, &all)).data;
  };
  return {.stream = static_cast<CUstream_st*>(stream), .workspace = {.allocate = allocate}};
}

}  // namespace jitgemm::python
