#include <future>
#include <thread>

#include "engine/device/cpu_budget.hpp"
#include "tests/support/common.hpp"

namespace gsttorch::test {
namespace {

using testing::FieldsAre;

TEST(Device, HasManySpellings) {
  for (const char* name : {"cuda", "CUDA:0", "0", " Cuda "}) EXPECT_EQ(parse_device(name), Device{0}) << name;
  EXPECT_EQ(parse_device("cuda:3"), Device{3});
  EXPECT_EQ(parse_device("CPU"), Device{});
  EXPECT_EQ(parse_device("Auto"), std::nullopt);
  for (const char* bad : {"gpu", "cuda:", "cuda:-1", "-1", "0,1", "cuda:99999999999"}) {
    EXPECT_THAT([&] { parse_device(bad); }, refuses_with("Use auto, cpu, cuda")) << bad;
  }
}

TEST(Device, AutoSaysWhyItCameToTheCpu) {
  EXPECT_THAT(choose_device({}, {2, "", true}), FieldsAre(Device{0}, "", false));
  EXPECT_THAT(choose_device({}, {0, "no driver", false}), FieldsAre(Device{}, "no driver", false));
  EXPECT_THAT(choose_device({}, {0, "old driver", true}), FieldsAre(Device{}, "old driver", true));
  EXPECT_THAT(choose_device(Device{}, {2, "", true}), FieldsAre(Device{}, "", false));
}

TEST(Device, AGpuThatWasAskedForNeverFallsBack) {
  EXPECT_THAT([] { choose_device(Device{0}, {0, "no driver", false}); }, refuses_with("cuda:0: no driver"));
  EXPECT_THAT([] { choose_device(Device{2}, {2, "", true}); }, refuses_with("the last GPU is cuda:1"));
}

TEST(CpuQuota, IsTheTightestOnTheWayToTheRoot) {
  const TempFolder root;
  root.write("pod/cpu.max", "250000 100000\n");
  root.write("pod/app/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota("0::/pod/app\n", root / ""), 2.5);
  EXPECT_EQ(cpu_quota("0::/elsewhere\n", root / ""), std::nullopt);
  root.write("cpu.max", "100000 100000\n");
  EXPECT_EQ(cpu_quota("0::/\n", root / ""), 1);
}

TEST(CpuQuota, ReadsVersionOneInAContainer) {
  const TempFolder root;
  root.write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  const char* membership = "5:memory:/docker/a\n4:cpu,cpuacct:/docker/a\n";
  EXPECT_EQ(cpu_quota(membership, root / ""), 3);
  root.write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cpu_quota(membership, root / ""), std::nullopt);
}

TEST(ComputeThread, IsOneForAllCallersAndPassesOnFailures) {
  const auto runs_on = [] {
    std::thread::id id;
    on_compute_thread([&] { id = std::this_thread::get_id(); });
    return id;
  };
  EXPECT_EQ(runs_on(), std::async(std::launch::async, runs_on).get());
  EXPECT_THROW(on_compute_thread([] { throw std::domain_error("bad"); }), std::domain_error);
}

}  // namespace
}  // namespace gsttorch::test
