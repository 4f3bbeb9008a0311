/* Counts the different words among some part numbers, in a hash table. It is slower than it should be. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUCKETS 256

struct entry {
	char *word;
	int uses;
	struct entry *next;
};

struct table {
	int size;
	struct entry *buckets[BUCKETS];
};

static unsigned hash(const char *word)
{
	return (word[0] * 31 + word[1]) % BUCKETS;
}

static struct entry *find(struct table *table, const char *word)
{
	int steps = 0;
	struct entry *entry = table->buckets[hash(word)];
	for (; entry && strcmp(entry->word, word); entry = entry->next)
		steps++;
	return entry;
}

static void add(struct table *table, const char *word)
{
	struct entry *entry = find(table, word);
	if (!entry) {
		struct entry **bucket = &table->buckets[hash(word)];
		entry = calloc(1, sizeof *entry);
		entry->word = strdup(word);
		entry->next = *bucket;
		*bucket = entry;
		table->size++;
	}
	entry->uses++;
}

int main(int argc, char **argv)
{
	static struct table table;
	int count = argc > 1 ? atoi(argv[1]) : 1000;
	for (int i = 0; i < count; i++) {
		char word[32];
		snprintf(word, sizeof word, "%s-%d", i % 4 ? "bolt" : "nut", i);
		add(&table, word);
	}
	printf("%d words\n", table.size);
	return 0;
}
