#include "curl.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
#include <weightmill/sdk/error.hpp>

#include <atomic>
#include <cstdlib>
#include <mutex>
#include <thread>

#include "lock.hpp"

namespace http {
namespace {

std::mutex shared_state;
std::atomic<int> threads_inside = 0;
bool is_ending = false;  // These two are guarded by shared_state.
Curl functions{};

void keep_threads_out() {
  shared_state.lock();
  while (threads_inside != 0) std::this_thread::yield();
}

void let_threads_in() { shared_state.unlock(); }

[[maybe_unused]] const int kGuardsForks =
    pthread_atfork(keep_threads_out, let_threads_in, let_threads_in);

void* open_libcurl() {
#ifdef WEIGHTMILL_PORTABLE
  if (void* library = dlopen("$ORIGIN/../libweightmill-curl.so", RTLD_NOW | RTLD_LOCAL)) {
    return library;
  }
  wm::fail(WM_ENVIRONMENT, "the libcurl that came with weightmill cannot be loaded: ", dlerror());
#else
  std::string cause;
  for (const char* name : {"libcurl.so.4", "libcurl-gnutls.so.4"}) {
    if (void* library = dlopen(name, RTLD_LAZY | RTLD_LOCAL)) return library;
    const char* error = dlerror();
    if (cause.empty()) cause = error;
  }
  wm::fail(WM_ENVIRONMENT, "URLs need libcurl (in Debian, the package libcurl4): ", cause);
#endif
}

Curl load_libcurl() {
  void* library = open_libcurl();
  const auto find = [&]<class Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (!function) wm::fail(WM_ENVIRONMENT, "this libcurl is too old: it lacks ", name);
  };
  Curl found{};
  find(found.global_init, "curl_global_init");
  find(found.easy_init, "curl_easy_init");
  find(found.easy_reset, "curl_easy_reset");
  find(found.easy_setopt, "curl_easy_setopt");
  find(found.easy_strerror, "curl_easy_strerror");
  find(found.easy_cleanup, "curl_easy_cleanup");
  find(found.multi_init, "curl_multi_init");
  find(found.multi_add_handle, "curl_multi_add_handle");
  find(found.multi_perform, "curl_multi_perform");
  find(found.multi_poll, "curl_multi_poll");
  find(found.multi_info_read, "curl_multi_info_read");
  find(found.multi_remove_handle, "curl_multi_remove_handle");
  find(found.multi_cleanup, "curl_multi_cleanup");
  find(found.slist_append, "curl_slist_append");
  find(found.slist_free_all, "curl_slist_free_all");
  find(found.url, "curl_url");
  find(found.url_set, "curl_url_set");
  find(found.url_get, "curl_url_get");
  find(found.url_cleanup, "curl_url_cleanup");
  find(found.free, "curl_free");
  if (found.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
    wm::fail(WM_ENVIRONMENT, "libcurl failed to start");
  }
  // It runs before OpenSSL's own handler, which is registered by now.
  std::atexit([] {
    keep_threads_out();
    is_ending = true;
    let_threads_in();
  });
  return found;
}

}  // namespace

SharedStateLock::SharedStateLock() { shared_state.lock(); }
SharedStateLock::~SharedStateLock() { shared_state.unlock(); }

const Curl& curl() {
  static std::atomic<bool> is_loaded = false;
  if (is_loaded) return functions;
  const SharedStateLock lock;
  if (!is_loaded) functions = load_libcurl();
  is_loaded = true;
  return functions;
}

const char* system_certificates() {
#ifdef WEIGHTMILL_PORTABLE
  for (const char* path : {
           "/etc/ssl/certs/ca-certificates.crt",                 // Debian, Ubuntu, Arch
           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  // Red Hat, Fedora
           "/etc/ssl/ca-bundle.pem",                             // SUSE
           "/etc/ssl/cert.pem",
       }) {
    if (access(path, R_OK) == 0) return path;
  }
#endif
  return nullptr;
}

InsideTls::InsideTls() {
  const SharedStateLock lock;
  is_running_ = !is_ending;
  ++threads_inside;
}

InsideTls::~InsideTls() { --threads_inside; }

void InsideTls::require_running() const {
  if (!is_running_) wm::fail(WM_CANCELLED, "the process is ending");
}

}  // namespace http
