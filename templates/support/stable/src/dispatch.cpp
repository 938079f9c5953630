#include "opsmith/registration.h"

namespace opsmith {

thread_local std::string last_error;

std::string unbox_string(StableIValue boxed) {
  const auto handle = torch::stable::detail::to<StringHandle>(boxed);
  const char* data = nullptr;
  size_t length = 0;
  TORCH_ERROR_CODE_CHECK(torch_string_c_str(handle, &data));
  TORCH_ERROR_CODE_CHECK(torch_string_length(handle, &length));
  std::string text(data, length);
  TORCH_ERROR_CODE_CHECK(torch_delete_string(handle));
  return text;
}

void call_dispatcher(const char* name, const char* overload, StableIValue* stack) {
  last_error.clear();
  const AOTITorchError error =
      torch_call_dispatcher(name, overload, stack, TORCH_ABI_VERSION);
  OPSMITH_CHECK(error == AOTI_TORCH_SUCCESS,
                last_error.empty() ? str("the call of ", name, " failed") : last_error);
}

void Library::define(const char* schema) const {
  TorchLibraryHandle library = nullptr;
  TORCH_ERROR_CODE_CHECK(
      aoti_torch_library_init_fragment(name_space_, __FILE__, __LINE__, &library));
  TORCH_ERROR_CODE_CHECK(aoti_torch_library_def(library, schema));
}

void Library::implement(const char* name, const char* key, BoxedKernel kernel) const {
  TorchLibraryHandle library = nullptr;
  TORCH_ERROR_CODE_CHECK(
      aoti_torch_library_init_impl(name_space_, key, __FILE__, __LINE__, &library));
  TORCH_ERROR_CODE_CHECK(torch_library_impl(library, name, kernel, TORCH_ABI_VERSION));
}

}  // namespace opsmith
