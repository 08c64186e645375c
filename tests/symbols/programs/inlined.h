void probe(int number);

static inline __attribute__((always_inline)) void leaf(int number) {
  probe(number);  // @leaf
}
