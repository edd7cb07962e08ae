/* Each function of this module passes its arguments to one or two of the interface's. */
#include <emacs-module.h>
#include <stdlib.h>
#include <string.h>

int plugin_is_GPL_compatible;

#define FUNCTION(name) static emacs_value name(emacs_env *env, ptrdiff_t count, emacs_value *args, void *data)
#define SYMBOL(name) env->intern(env, name)
#define INTEGER(number) env->make_integer(env, number)

static int finalized;
static emacs_value kept, stale;

static void finalize(void *data) { finalized++; }
static emacs_value list(emacs_env *env, ptrdiff_t count, emacs_value *items) {
  return env->funcall(env, SYMBOL("list"), count, items);
}

FUNCTION(rest) { return list(env, count, args); }
FUNCTION(twice) { return INTEGER(2 * env->extract_integer(env, args[0])); }
FUNCTION(count_finalized) { return INTEGER(finalized); }
FUNCTION(pointer) { return env->make_user_ptr(env, finalize, (void *) 16); }
FUNCTION(keep) { return kept = env->make_global_ref(env, args[0]); }
FUNCTION(recall) { return kept; }
FUNCTION(release) { env->free_global_ref(env, kept); return SYMBOL("nil"); }
FUNCTION(keep_badly) { return stale = args[0]; }
FUNCTION(recall_badly) { return stale; }
FUNCTION(signal) { env->non_local_exit_signal(env, args[0], args[1]); env->non_local_exit_throw(env, args[0], args[1]); return NULL; }
FUNCTION(time_again) { return env->make_time(env, env->extract_time(env, args[0])); }

FUNCTION(function) {
  emacs_value made =
    env->make_function(env, env->extract_integer(env, args[0]), env->extract_integer(env, args[1]), rest, "Döc.", NULL);
  env->set_function_finalizer(env, made, finalize);
  if (count > 2) env->make_interactive(env, made, args[2]);
  return made;
}

FUNCTION(string_again) {
  char text[8];
  ptrdiff_t size = sizeof text;
  return env->copy_string_contents(env, args[0], text, &size) ? env->make_string(env, text, size - 1) : NULL;
}

FUNCTION(integer_again) {
  emacs_limb_t limbs[2] = {0};
  ptrdiff_t size = 2;
  int sign;
  return env->extract_big_integer(env, args[0], &sign, &size, limbs) ? env->make_big_integer(env, sign, size, limbs) : NULL;
}

FUNCTION(outcome) {
  emacs_value parts[3];
  parts[1] = parts[2] = env->funcall(env, args[0], count - 1, args + 1);
  int kind = env->non_local_exit_get(env, &parts[1], &parts[2]);
  env->non_local_exit_clear(env);
  parts[0] = INTEGER(kind);
  return list(env, 3, parts);
}

/* Its values are known only to memory from malloc while the collector runs. */
FUNCTION(many) {
  emacs_value *values = malloc(5000 * sizeof *values);
  for (int i = 0; i < 5000; i++) values[i] = env->make_float(env, i);
  env->funcall(env, args[0], 0, NULL);
  emacs_value sum = env->funcall(env, SYMBOL("+"), 5000, values);
  free(values);
  return sum;
}

int emacs_module_init(struct emacs_runtime *runtime) {
  emacs_env *env = runtime->get_environment(runtime);
  if (runtime->size != sizeof *runtime || env->size != sizeof *env) return 1;
#define DEFINE(name, least, most) \
  env->funcall(env, SYMBOL("defalias"), 2, (emacs_value[]){SYMBOL("m-" #name), env->make_function(env, least, most, name, NULL, NULL)})
  DEFINE(twice, 1, 1); DEFINE(count_finalized, 0, 0); DEFINE(pointer, 0, 0); DEFINE(keep, 1, 1); DEFINE(recall, 0, 0);
  DEFINE(release, 0, 0); DEFINE(keep_badly, 1, 1); DEFINE(recall_badly, 0, 0); DEFINE(signal, 2, 2); DEFINE(time_again, 1, 1);
  DEFINE(function, 2, 3); DEFINE(string_again, 1, 1); DEFINE(integer_again, 1, 1); DEFINE(many, 1, 1);
  DEFINE(outcome, 1, emacs_variadic_function);
  return 0;
}
