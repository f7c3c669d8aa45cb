// .pmill, the stored form of a Profile. docs/pmill.md describes the format.
#pragma once

#include "core/base/output.h"
#include "core/profile/profile.h"
#include "core/profile/stored_plan.h"

namespace perfmill {

inline constexpr uint32_t stored_format_version = 1;

// The same profile gives the same bytes. It rewrites the rows as it goes, so it uses them up.
void write_stored_profile(Profile profile, bool is_demangled, Output& out);

class StoredProfile {
 public:
  static bool is_one(Bytes start);

  // Checks the version and the frame of every block, and reads the description.
  explicit StoredProfile(std::shared_ptr<const MappedFile> file);
  StoredProfile(StoredProfile&&) noexcept;
  StoredProfile& operator=(StoredProfile&&) noexcept;
  ~StoredProfile();

  const Plan& plan() const;
  const std::vector<EventInfo>& events() const;
  const std::vector<InputInfo>& inputs() const;
  bool has_counts() const;
  bool has_rows() const;

  // Its counts and rows, cut down to `plan`. That makes some rows equal, so they have yet to be merged.
  // Refuses a plan that needs what was not kept.
  std::pair<Profile, std::vector<RowStore>> load(const Plan& plan,
                                                 const std::shared_ptr<Dictionary>& dictionary,
                                                 bool demangled) const;

 private:
  struct Content;
  std::unique_ptr<Content> content_;
};

}  // namespace perfmill
