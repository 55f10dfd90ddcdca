// What all the work of one command shares.
#pragma once

#include <unordered_map>

#include "executor/job.hpp"
#include "os/float_mode.hpp"
#include "program/coder.hpp"
#include "storage/storages.hpp"

namespace weightmill {

/// One thread's buffers and plugin states.
struct Workspace {
  Workspace(const Registry& registry, Notes& notes) : coder(registry, notes) {}

  Coder coder;
  /// By checksum, where bytes were seen among a base's tensors of one name. These are only hints.
  std::unordered_map<u64, u64> lender_hints;
};

/// The plugins and the resources. Any thread may use it.
class Host : public Resources {
 public:
  /// Lends a workspace, and takes it back for reuse.
  class Lease {
   public:
    explicit Lease(Host& host);
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();
    Workspace& operator*() const { return *workspace_; }
    Workspace* operator->() const { return workspace_.get(); }

   private:
    Host& host_;
    std::unique_ptr<Workspace> workspace_;
  };

  explicit Host(const Options& options);
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host();

  /// Frees the buffers and plugin states of the workspaces that no thread holds.
  void free_idle_workspaces();

  Registry registry;
  Storages storages;
  std::string family;  ///< See Options.

 private:
  // Without a lock, which a fork could leave held for ever.
  std::vector<std::atomic<Workspace*>> idle_;
};

/// One operation of a host. It lives on the stack of the thread that asked for it.
class Run : public Job {
 public:
  /// Both must outlive it.
  Run(Host& shared, const Options& options) : Job(shared, options), host(shared) {}

  Host& host;

 private:
  DefaultFloatMode float_mode_;  // Views and plans compute with floats too.
};

}  // namespace weightmill
