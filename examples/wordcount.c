// The program of the example recordings. It makes up a text, counts its words and sorts them.
// It uses no library, so the one small binary has every symbol.
#ifndef HASH_ROUNDS
#define HASH_ROUNDS 20
#endif
#define STEP __attribute__((noinline))

enum { text_size = 1 << 14, table_size = 1 << 12, passes = 1500 };

struct word {
  const char* start;
  int length, count;
};

static char text[text_size];
static struct word table[table_size];
static unsigned long seed = 1;

static inline unsigned next_random(void) {
  return (seed = seed * 6364136223846793005UL + 1442695040888963407UL) >> 33;
}

STEP static void make_text(void) {
  for (int index = 0; index < text_size; ++index)
    text[index] = next_random() % 5 == 0 ? ' ' : (char)('a' + next_random() % 3);
}

STEP static unsigned hash_word(const char* start, int length) {
  volatile unsigned hash = 2166136261U;
  for (int round = 0; round < HASH_ROUNDS; ++round)
    for (int index = 0; index < length; ++index) hash = (hash ^ (unsigned char)start[index]) * 16777619U;
  return hash;
}

STEP static int compare_words(const struct word* left, const struct word* right) {
  for (int index = 0; index < left->length && index < right->length; ++index)
    if (left->start[index] != right->start[index]) return left->start[index] - right->start[index];
  return left->length - right->length;
}

STEP static void add_word(struct word word) {
  unsigned slot = hash_word(word.start, word.length) % table_size;
  while (table[slot].count > 0 && compare_words(&table[slot], &word) != 0) slot = (slot + 1) % table_size;
  word.count = table[slot].count + 1;
  table[slot] = word;
}

STEP static int count_words(void) {
  for (int slot = 0; slot < table_size; ++slot) table[slot].count = 0;
  for (int start = 0, end = 0; end < text_size; ++end) {
    if (text[end] != ' ') continue;
    if (end > start) add_word((struct word){text + start, end - start, 0});
    start = end + 1;
  }
  int distinct = 0;
  for (int slot = 0; slot < table_size; ++slot)
    if (table[slot].count > 0) table[distinct++] = table[slot];
  return distinct;
}

STEP static void sort_words(struct word* words, int count) {
  for (int gap = count / 3 + 1; gap > 0; gap = gap == 1 ? 0 : gap / 3 + 1)
    for (int next = gap; next < count; ++next) {
      const struct word moving = words[next];
      int place = next;
      for (; place >= gap && compare_words(&words[place - gap], &moving) > 0; place -= gap)
        words[place] = words[place - gap];
      words[place] = moving;
    }
}

STEP void run(void) {
  for (int pass = 0; pass < passes; ++pass) {
    make_text();
    sort_words(table, count_words());
  }
}

__attribute__((naked)) void _start(void) { __asm__("call run; mov $60, %eax; xor %edi, %edi; syscall"); }
