// A recipe: moves links from http://example.com to https://example.com.
//
// It is run once for each file, with the content on standard input, and prints the new content.
#include <stdio.h>
#include <string.h>

static const char OLD[] = "http://example.com", NEW[] = "https://example.com";

int main(void) {
    char *rest = NULL;
    size_t size = 0;
    if (getdelim(&rest, &size, '\0', stdin) < 0) return 0;
    for (char *found; (found = strstr(rest, OLD)); rest = found + strlen(OLD)) {
        fwrite(rest, 1, found - rest, stdout);
        fputs(NEW, stdout);
    }
    fputs(rest, stdout);
    return 0;
}
