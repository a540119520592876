// Builds, copies and thins maps of strings. Nearly every step allocates.
#include <cstdio>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

int main()
{
    std::size_t total = 0;

    for (int round = 0; round < 10; round++) {
        std::map<std::string, std::string> ordered;
        std::unordered_map<std::string, std::vector<std::string>> grouped;

        for (int i = 0; i < 10000; i++) {
            std::string key = "a key of some length " + std::to_string(i * 7919 % 10007);

            ordered[key] = key + " and its value";
            grouped["the group numbered " + std::to_string(i % 1000)].push_back(key);
        }

        auto copy = ordered;
        for (const auto &[name, keys] : grouped)
            total += copy.erase(keys.front()) + name.size();
    }
    std::printf("%zu\n", total);
}
