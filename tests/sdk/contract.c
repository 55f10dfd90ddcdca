/* What weightmill.h promises of errors, options, listeners and ownership. Run with the archive of a
 * model that has the U8 tensor "t", which holds "bytes". */
#include <weightmill/weightmill.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define FAILS(call, status, words) fails(call, status, words, __LINE__)

static const char* archive;

static void expect(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\n", line, text);
  exit(1);
}

static void fails(weightmill_error* error, wm_status status, const char* words, int line) {
  expect(error != NULL, "it succeeded", line);
  expect(error->status == status && strstr(error->message, words) != NULL, error->message, line);
  weightmill_free(error);
}

static weightmill_options* with(const char* key, const char* value) {
  weightmill_options* options = weightmill_options_new();
  weightmill_options_set(options, "input", archive);
  weightmill_options_set(options, key, value);
  return options;
}

static void mistakes_in_options_are_errors_of_the_call(void) {
  static const char* const rows[][3] = {
      {"thread", "1", "no option 'thread'"}, {"force", "1", "no option 'force'"},
      {"threads", "-1", "whole number"},     {"memory", "1G", "whole number"},
      {"memory", "", "whole number"},        {"memory", "18446744073709551616", "whole number"},
      {"allow_damaged", "yes", "1 or 0"},    {"check", "none", "full or fast"},
      {"base", NULL, "'base' is NULL"},      {NULL, "1", "'key' is NULL"}};
  for (size_t row = 0; row < sizeof rows / sizeof *rows; ++row) {
    weightmill_options* options = with(rows[row][0], rows[row][1]);
    weightmill_model* model = (weightmill_model*)options;
    FAILS(weightmill_model_open(options, &model), WM_USAGE, rows[row][2]);
    EXPECT(model == NULL);
    weightmill_free(options);
  }
}

static void null_is_an_error_and_no_crash(void) {
  weightmill_model* model = NULL;
  weightmill_contents* contents = NULL;
  weightmill_free(NULL);
  weightmill_options_set(NULL, "input", archive);
  FAILS(weightmill_convert(NULL, NULL), WM_USAGE, "no output");
  FAILS(weightmill_verify(NULL, NULL), WM_USAGE, "no input");
  FAILS(weightmill_model_open(NULL, &model), WM_USAGE, "no input");
  FAILS(weightmill_model_open(NULL, NULL), WM_USAGE, "is NULL");
  FAILS(weightmill_model_contents(NULL, &contents), WM_USAGE, "'model' is NULL");
  FAILS(weightmill_memory_put(NULL, "memory://a", "", 0), WM_USAGE, "'memory' is NULL");
}

static int count_and_stop(const weightmill_event* event) {
  EXPECT(event->kind == WEIGHTMILL_PHASE && event->text[0] != '\0');
  ++*(int*)event->user;
  return 0;
}

static void verify_lists_failures_beside_its_error(void) {
  weightmill_options* options = with("threads", "1");
  weightmill_verified* result = NULL;
  char zeros[65] = {0};
  memset(zeros, '0', 64);
  weightmill_options_expect(options, "t", 1, zeros);
  FAILS(weightmill_verify(options, &result), WM_DAMAGED, "'t'");
  EXPECT(result->failures.count == 1 && strcmp(result->failures.items[0]->name.data, "t") == 0);
  weightmill_free(result);
  FAILS(weightmill_convert(options, NULL), WM_USAGE, "checks no digests");
  weightmill_free(options);
}

static void a_cancelled_or_wrong_read_leaves_the_model_usable(const weightmill_model* model) {
  char bytes[4] = {0};
  int events = 0;
  weightmill_read read = {0, 1, NULL, 3};
  weightmill_options* options = weightmill_options_new();
  weightmill_options_listen(options, WEIGHTMILL_PHASE, count_and_stop, &events);
  FAILS(weightmill_model_read(model, NULL, &read, 1), WM_USAGE, "'into' is NULL");
  read.into = bytes;
  FAILS(weightmill_model_read(model, options, &read, 1), WM_CANCELLED, "cancelled");
  weightmill_free(options);
  EXPECT(weightmill_model_read(model, NULL, &read, 1) == NULL);
  EXPECT(events == 1 && strcmp(bytes, "yte") == 0);
  read.offset = 3;
  FAILS(weightmill_model_read(model, NULL, &read, 1), WM_USAGE, "goes past");
  read.tensor = 1;
  FAILS(weightmill_model_read(model, NULL, &read, 1), WM_USAGE, "no tensor 1");
  EXPECT(weightmill_model_read(model, NULL, NULL, 0) == NULL);
}

static void results_outlive_their_model(weightmill_model* model) {
  weightmill_contents* contents = NULL;
  weightmill_tensor* tensor = NULL;
  EXPECT(weightmill_model_find(model, "t\0", 2, &tensor) == NULL && tensor == NULL);
  EXPECT(weightmill_model_find(model, "tt", 1, &tensor) == NULL && tensor != NULL);
  EXPECT(weightmill_model_contents(model, &contents) == NULL);
  weightmill_free(model);

  EXPECT(tensor->rank == 1 && tensor->shape[0] == 5 && tensor->type.block_bytes == 1);
  EXPECT(strcmp(tensor->label, "U8") == 0 && strcmp(tensor->file, contents->files[0]->path) == 0);
  EXPECT(tensor->parts[0]->offset + tensor->size == contents->files[0]->size);
  EXPECT(contents->tensor_count == 1 && strlen(contents->files[0]->sha256) == 64);
  EXPECT(contents->archive_count == 1 && strcmp(contents->archives[0]->path, archive) == 0);
  EXPECT(contents->archives[0]->volume == 0 && contents->archives[0]->needs[0]->installed);
  weightmill_free(tensor);
  weightmill_free(contents);
}

static wm_status give_letters(void* user, uint64_t offset, void* into, uint64_t size) {
  memcpy(into, &"cdef"[offset], size);
  return *(const wm_status*)user;
}

static void a_file_of_pieces_reads_as_one(void) {
  wm_status status = WM_OK;
  const weightmill_piece pieces[] = {
      {2, "ab", NULL, NULL}, {0}, {4, NULL, give_letters, &status}, {1, "g", NULL, NULL}};
  const weightmill_piece hollow = {1, NULL, NULL, NULL};
  weightmill_memory* memory = NULL;
  weightmill_model* model = NULL;
  wm_bytes whole;
  char bytes[7] = {0};
  weightmill_options* options = weightmill_options_new();
  EXPECT(weightmill_memory_new(&memory) == NULL);
  FAILS(weightmill_memory_put_pieces(memory, "memory://f", &hollow, 1), WM_USAGE, "neither data");
  EXPECT(weightmill_memory_put_pieces(memory, "memory://f", pieces, 4) == NULL);
  FAILS(weightmill_memory_get(memory, "memory://f", &whole), WM_USAGE, "as pieces");
  weightmill_options_use_memory(options, memory);
  weightmill_options_set(options, "input", "memory://f");
  EXPECT(weightmill_model_open(options, &model) == NULL);
  EXPECT(weightmill_model_read_file(model, NULL, "f", 1, bytes, 6) == NULL);
  EXPECT(strcmp(bytes, "bcdefg") == 0);
  status = WM_DAMAGED;
  FAILS(weightmill_model_read_file(model, NULL, "f", 3, bytes, 1), WM_ENVIRONMENT, "memory://f");
  status = WM_CANCELLED;
  FAILS(weightmill_model_read_file(model, NULL, "f", 3, bytes, 1), WM_CANCELLED, "cancelled");
  weightmill_free(model);
  weightmill_free(options);
  weightmill_free(memory);
}

int main(int argc, char** argv) {
  EXPECT(argc == 2);
  archive = argv[1];
  mistakes_in_options_are_errors_of_the_call();
  null_is_an_error_and_no_crash();
  verify_lists_failures_beside_its_error();
  a_file_of_pieces_reads_as_one();

  weightmill_options* options = with("threads", "none");
  weightmill_model* model = NULL;
  weightmill_options_set(options, "threads", "2");
  EXPECT(weightmill_model_open(options, &model) == NULL);
  weightmill_free(options);
  a_cancelled_or_wrong_read_leaves_the_model_usable(model);
  results_outlive_their_model(model);
  return 0;
}
