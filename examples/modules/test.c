// A test module: each line of required.txt is a test that the file it names exists.
//
// The tree is the working folder. Results go to standard output as JUnit XML.
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(void) {
    FILE *list = fopen("required.txt", "r");
    if (!list) {
        perror("required.txt");
        return 1;
    }
    char *path = NULL;
    size_t size = 0;
    int failed = 0;
    puts("<testsuite file='required.txt'>");
    while (getline(&path, &size, list) > 0) {
        path[strcspn(path, "\r\n")] = '\0';
        fputs("<testcase name='has ", stdout);
        for (const char *it = path; *it; it++) printf(strchr("&<'", *it) ? "&#%d;" : "%c", *it);
        int is_missing = access(path, F_OK) != 0;
        printf("'>%s</testcase>\n", is_missing ? "<failure message='it is missing'/>" : "");
        failed |= is_missing;
    }
    puts("</testsuite>");
    return failed;
}
