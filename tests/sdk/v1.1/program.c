/* A program of release 1.1 that calls every function of the C API. Run it in a folder with
 * m.safetensors, which has the U8 tensor "w". Never edit it: see docs/compatibility.md. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <weightmill/weightmill.h>

#define N "%" PRIu64

static weightmill_memory* memory;
static weightmill_options* options;

static void must(weightmill_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", error->message);
  exit(1);
}

/* Keys and values by turns, up to a NULL. They last until the next call. */
static weightmill_options* with(const char* key, ...) {
  weightmill_free(options);
  options = weightmill_options_new();
  weightmill_options_use_memory(options, memory);
  va_list rest;
  va_start(rest, key);
  for (; key != NULL; key = va_arg(rest, const char*)) {
    weightmill_options_set(options, key, va_arg(rest, const char*));
  }
  va_end(rest);
  return options;
}

static int note_kinds(const weightmill_event* event) {
  *(uint32_t*)event->user |= event->text[0] != '\0' ? event->kind : 0;
  return 1;
}

static int stop(const weightmill_event* event) { return event->done > event->total; }

static wm_status read_digits(void* user, uint64_t offset, void* into, uint64_t size) {
  memcpy(into, (const char*)user + offset, size);
  return WM_OK;
}

static void use_memory(void) {
  static char digits[] = "123";
  const weightmill_piece pieces[] = {{2, "ab", NULL, NULL}, {3, NULL, read_digits, digits}};
  must(weightmill_memory_put(memory, "memory://in/one", "one", 3));
  must(weightmill_memory_put_pieces(memory, "memory://in/two", pieces, 2));
  must(weightmill_convert(with("input", "memory://in", "output", "memory://a.mill", NULL), NULL));
  must(weightmill_convert(
      with("input", "memory://a.mill", "output", "memory://out", "recipe", "unpack", NULL), NULL));
  must(weightmill_memory_remove(memory, "memory://in"));
  wm_bytes two;
  weightmill_names* names;
  must(weightmill_memory_get(memory, "memory://out/two", &two));
  must(weightmill_memory_list(memory, &names));
  printf("memory %.*s " N " %s\n", (int)two.size, (const char*)two.data, names->count,
         names->names[0]);
  weightmill_free(names);
}

static void use_files(void) {
  uint32_t kinds = 0;
  weightmill_converted* packed;
  with("input", "m.safetensors", "output", "run/m.mill", "recipe", "zstd", NULL);
  weightmill_options_listen(options, WEIGHTMILL_NOTE | WEIGHTMILL_PHASE, note_kinds, &kinds);
  must(weightmill_convert(options, &packed));
  printf("packed " N " " N " " N " %d %s %s " N " " N " %d\n", packed->input_bytes, packed->files,
         packed->tensors, packed->exact, packed->outputs.names[0], packed->recipe,
         packed->lost.count, packed->omitted.count, (kinds & WEIGHTMILL_PHASE) != 0);

  weightmill_estimated* size;
  must(weightmill_estimate(with("input", "m.safetensors", "recipe", "zstd", NULL), &size));
  printf("estimated " N " %s %d\n", size->input_bytes, size->basis,
         size->expected_bytes == packed->output_bytes);

  weightmill_verified* verified;
  must(weightmill_verify(with("input", "run/m.mill", "against", "m.safetensors", NULL), &verified));
  printf("verified " N " " N " " N " %d\n", verified->files, verified->digests, verified->excluded,
         verified->safe_to_delete);

  weightmill_files* files;
  must(weightmill_list_files(with("input", "run/m.mill", NULL), &files));
  printf("listed " N " %s %s\n", files->count, files->items[0]->path, files->items[0]->sha256);
  weightmill_free(packed), weightmill_free(size), weightmill_free(verified), weightmill_free(files);
}

static void meet_errors(void) {
  char zeros[65] = {0};
  weightmill_verified* verified;
  weightmill_options_expect(with("input", "run/m.mill", NULL), "w", 1, memset(zeros, '0', 64));
  weightmill_error* wrong = weightmill_verify(options, &verified);
  with("input", "m.safetensors", "output", "never.mill", NULL);
  weightmill_options_listen(options, WEIGHTMILL_PHASE | WEIGHTMILL_PROGRESS, stop, NULL);
  weightmill_error* stopped = weightmill_convert(options, NULL);
  printf("errors %d %s %d\n", wrong->status, verified->failures.items[0]->name.data,
         stopped->status);
  weightmill_free(wrong), weightmill_free(verified), weightmill_free(stopped);
}

static void use_model(void) {
  weightmill_model* model;
  weightmill_contents* contents;
  must(weightmill_model_open(with("input", "run/m.mill", NULL), &model));
  must(weightmill_model_contents(model, &contents));
  const weightmill_archive* archive = contents->archives[0];
  const weightmill_attribute* attribute = contents->attributes[0];
  printf("archive %s %s " N " %s %d\n", archive->path, archive->format, archive->volume_count,
         archive->needs[0]->plugin, archive->needs[0]->installed);
  printf("contents " N " %s %s %s " N "\n", contents->tensor_count, contents->files[0]->format,
         attribute->key.data, attribute->value.data, contents->omitted.count);

  weightmill_tensor* tensor;
  must(weightmill_model_find(model, "w", 1, &tensor));
  printf("tensor %s %s %s " N " %s " N "\n", tensor->name.data, tensor->type.name, tensor->label,
         tensor->shape[tensor->rank - 1], tensor->file, tensor->size);
  uint8_t bytes[2];
  char digest[1][65];
  const weightmill_read read = {tensor->index, 5, bytes, 1};
  must(weightmill_model_read(model, NULL, &read, 1));
  must(weightmill_model_read_file(model, NULL, tensor->file, tensor->parts[0]->offset + 7,
                                  bytes + 1, 1));
  must(weightmill_model_sha256(model, NULL, &tensor->index, 1, digest));
  printf("read %d %d %s\n", bytes[0], bytes[1], digest[0]);

  weightmill_model* viewed;
  weightmill_tensors* tensors;
  must(weightmill_model_through(model, with("recipe", "safetensors", NULL), &viewed));
  must(weightmill_model_tensors(viewed, &tensors));
  printf("through " N " %s\n", tensors->count, tensors->items[0]->name.data);
  weightmill_free(model), weightmill_free(contents), weightmill_free(tensor);
  weightmill_free(viewed), weightmill_free(tensors);
}

static void use_family(void) {
  weightmill_members* members;
  weightmill_removed* removed;
  must(weightmill_convert(
      with("input", "m.safetensors", "output", "run/n.mill", "family", "run", NULL), NULL));
  must(weightmill_list_family(with("family", "run", NULL), &members));
  must(weightmill_remove(with("input", "run/m.mill", NULL), &removed));
  const weightmill_member* second = members->items[1];
  printf("family " N " %s %s %d %s\n", members->count, second->name, second->needs.names[0],
         strcmp(second->identity, members->items[0]->identity) == 0, removed->rebased.names[0]);
  weightmill_free(members), weightmill_free(removed);
}

static void list_what_is_installed(void) {
  weightmill_plugins* plugins;
  weightmill_recipes* recipes;
  must(weightmill_list_plugins(NULL, &plugins));
  must(weightmill_list_recipes(NULL, &recipes));
  for (uint64_t i = 0; i < plugins->count; ++i) {
    const weightmill_plugin* plugin = plugins->items[i];
    for (uint64_t p = 0; strcmp(plugin->name, "zstd") == 0 && p < plugin->parameter_count; ++p) {
      const weightmill_parameter* parameter = plugin->parameters[p];
      if (strcmp(parameter->name, "level") != 0) continue;
      printf("plugin %s %d %d\n", plugin->kinds.names[0], plugin->bundled,
             parameter->kind == WM_PARAM_INT && parameter->maximum >= 22);
    }
  }
  for (uint64_t i = 0; i < recipes->count; ++i) {
    const weightmill_recipe* recipe = recipes->items[i];
    if (strcmp(recipe->name, "max") == 0) printf("recipe %s %d\n", recipe->writer, recipe->exact);
  }
  weightmill_free(plugins), weightmill_free(recipes);
}

int main(void) {
  printf("version %d\n", strcmp(weightmill_version(), "1.1") > 0);
  must(weightmill_memory_new(&memory));
  use_memory();
  use_files();
  meet_errors();
  use_model();
  use_family();
  list_what_is_installed();
  weightmill_free(options), weightmill_free(memory);
  return 0;
}
