// A check: no change may add the words DO NOT LAND to a file.
//
// The change comes as JSON on standard input. A quotation mark inside a JSON string is always escaped,
// so the keys can be found without a parser.
#include <stdio.h>
#include <string.h>

static const char WORDS[] = "DO NOT LAND";

// The value of the next `key`, cut out of `*rest`, which then starts after it. Empty for null.
static const char *next_text(char **rest, const char *key) {
    char *start = strstr(*rest, key);
    if (!start) return NULL;
    *rest = start += strlen(key);
    if (*start++ != '"') return "";
    char *end = start;
    while (*end != '"') end += *end == '\\' ? 2 : 1;
    *end = '\0';
    *rest = end + 1;
    return start;
}

int main(void) {
    char *rest = NULL;
    size_t size = 0;
    if (getdelim(&rest, &size, '\0', stdin) < 0) return 2;

    int objects = 0;
    for (const char *path; (path = next_text(&rest, "\"path\":"));) {
        const char *before = next_text(&rest, "\"before\":");
        const char *after = next_text(&rest, "\"after\":");
        if (strstr(after, WORDS) && !strstr(before, WORDS)) {
            printf("%s says %s\n", path, WORDS);
            objects = 1;
        }
    }
    return objects;
}
