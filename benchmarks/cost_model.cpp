// The GEMM cost model under any coefficients, for fit_cost_model.py.
//
// The first line of its input is a JSON array of problems, each pinned to a config. Each later line is an
// array of Calibration's members in order, and is answered by an array of the problems' predicted times on an
// H100.
#include <array>
#include <bit>
#include <iostream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <jitgemm/problem.hpp>

#include "ops/gemm/cost.hpp"
#include "runtime/handles.hpp"

namespace jitgemm::ops::gemm {
namespace {

using Json = nlohmann::json;

struct Sample {
  GemmProblem problem;
  Hardware hardware;
  Design design;
};

Sample sample_of(const Json& keys) {
  const jitgemm::Problem posed = jitgemm::Problem::parse(keys.dump());
  const auto* problem = definition_of<GemmProblem>(behind(posed));
  if (problem == nullptr) throw std::invalid_argument(keys.dump() + " is no matrix product");
  const Hardware hardware = Hardware::of(Target::parse("h100"), problem->max_sms);
  return {*problem, hardware, Design(*problem, hardware, Config::parse(problem->config.text()))};
}

void serve() {
  using Coefficients = std::array<double, sizeof(Calibration) / sizeof(double)>;
  std::string line;
  std::getline(std::cin, line);
  std::vector<Sample> samples;
  for (const Json& keys : Json::parse(line)) samples.push_back(sample_of(keys));
  while (std::getline(std::cin, line)) {
    const Json given = Json::parse(line);
    if (given.size() != Coefficients().size())
      throw std::invalid_argument("the coefficients are not those of this build; build cost_model again");
    const auto calibration = std::bit_cast<Calibration>(given.get<Coefficients>());
    Json times = Json::array();
    for (const auto& [problem, hardware, design] : samples) {
      const std::optional<Prediction> prediction = predict(problem, hardware, design, calibration);
      if (!prediction) throw std::invalid_argument(to_json(problem) + " cannot be launched");
      times.push_back(prediction->estimate.total);
    }
    std::cout << times << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace jitgemm::ops::gemm

int main() try { jitgemm::ops::gemm::serve(); } catch (const std::exception& error) {
  std::cerr << "cost_model: " << error.what() << '\n';
  return 1;
}
