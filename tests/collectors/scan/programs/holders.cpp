// One line allocates every block of 100,000 bytes, and each holder keeps another number of them.
#include <map>
#include <memory>
#include <vector>

#include "scan.h"

NOINLINE static char* block() { return static_cast<char*>(keep(malloc(100000))); }

struct Node {
  char* data;
  Node* next;
};
struct Users {
  int count;
  std::vector<char*> avatars;
};
struct Base {
  char* inherited;
};
struct Server : Base {
  char* log;
  Users* users;
  std::unique_ptr<Users> guests;
  char** table;
  Node* pending;
};

Server server;
char* slots[3];
thread_local char* scratch;
namespace app {
std::map<int, std::unique_ptr<char, decltype(&free)>> cache;
}

int main() {
  server.inherited = block();
  server.log = block();
  server.users = new Users;
  for (int i = 0; i < 40; i++) server.users->avatars.push_back(block());
  server.guests = std::make_unique<Users>();
  for (int i = 0; i < 5; i++) server.guests->avatars.push_back(block());
  server.table = static_cast<char**>(calloc(1000, sizeof(char*)));
  for (int i = 0; i < 100; i++) server.table[i * 7] = block();
  for (int i = 0; i < 6; i++) server.pending = new Node{block(), server.pending};
  for (char*& slot : slots) slot = block();
  scratch = block();
  for (int i = 0; i < 7; i++) app::cache.try_emplace(i, block(), free);
}
