/* Asks a daemon which desk a ticket belongs to.
 *
 *     cc ask.c -o ask $(pkg-config --cflags --libs libcurl jansson)
 *     ./ask "I was charged twice"
 *
 * Exits with 0 for a confident answer, 4 for one that needs review, and 1 for none. */
#define _POSIX_C_SOURCE 200809L // NOLINT(bugprone-reserved-identifier): for open_memstream

#include <curl/curl.h>
#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, EXIT_REVIEW = 4 };

/* The library does the quoting, so the text cannot change the request. NULL if it is not UTF-8. */
static char *write_request(const char *text)
{
    json_t *request =
        json_pack("{s:s, s:{s:{s:s, s:s, s:{s:s, s:s}}}}", "state", text, "questions", "desk",
                  "type", "choice", "instructions", "Which desk should answer?", "criteria",
                  "billing", "charges and refunds", "technical", "bugs and crashes");
    char *body = json_dumps(request, 0);

    json_decref(request);
    return body;
}

static CURLcode post(CURL *curl, const char *body, FILE *reply)
{
    const char *base = getenv("UMPIRE_URL"), *key = getenv("UMPIRE_API_KEY");
    char url[2048];

    if (snprintf(url, sizeof url, "%s/v1/systemone", base ? base : "http://127.0.0.1:8080") >=
        (int)sizeof url)
        return CURLE_URL_MALFORMAT;

    struct curl_slist *headers = curl_slist_append(NULL, "Content-Type: application/json");
    if (!headers)
        return CURLE_OUT_OF_MEMORY;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, reply);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, 30L);
    if (key) {
        curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, key);
    }

    CURLcode code = curl_easy_perform(curl);
    curl_slist_free_all(headers);
    return code;
}

/* The reply or the error body. With neither, it says why and gives NULL. */
static json_t *ask(const char *body)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    CURL *curl = curl_easy_init();
    CURLcode code = stream && curl ? post(curl, body, stream) : CURLE_OUT_OF_MEMORY;

    curl_easy_cleanup(curl);
    if (stream)
        fclose(stream);

    json_t *reply = code == CURLE_OK ? json_loadb(text, length, 0, NULL) : NULL;
    if (!reply)
        fprintf(stderr, "ask: %s\n", code ? curl_easy_strerror(code) : "the reply is not JSON");
    free(text);
    return reply;
}

static int report(json_t *reply)
{
    const char *choice, *verdict, *message = "the reply is not umpire's";
    double confidence;

    if (json_unpack(reply, "{s:{s:{s:s, s:F, s:{s:s}}}}", "answers", "desk", "choice", &choice,
                    "confidence", &confidence, "x_umpire", "verdict", &verdict) != 0) {
        json_unpack(reply, "{s:{s:s}}", "error", "message", &message);
        fprintf(stderr, "ask: %s\n", message);
        return EXIT_FAILURE;
    }
    printf("%s (confidence %.2f): %s\n", choice, confidence, verdict);
    return strcmp(verdict, "confident") == 0 ? EXIT_SUCCESS : EXIT_REVIEW;
}

int main(int argc, char **argv)
{
    char *body = argc == 2 ? write_request(argv[1]) : NULL;

    if (!body) {
        fputs("usage: ask TEXT (in UTF-8)\n", stderr);
        return EXIT_USAGE;
    }

    json_t *reply = ask(body);
    int status = reply ? report(reply) : EXIT_FAILURE;

    json_decref(reply);
    free(body);
    return status;
}
