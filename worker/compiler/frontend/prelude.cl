// Every source sees this first. It spells further built-in functions in terms of those that the analysis and the rewriter
// know, so that they are checked and proved like any other code.

// OpenCL C 1.1 has no `static`, which the functions here need.
#pragma OPENCL EXTENSION cl_clang_storage_class_specifiers : enable

// A call of this refuses the kernels that reach it, with that reason.
int __clpool_refuse(__constant char* why);

#define __CLPOOL_FILL(to)                                                                                     \
  static inline __attribute__((overloadable)) to void* __clpool_memset(to void* target, int byte, size_t n) { \
    for (size_t i = 0; i < n; ++i) ((to char*)target)[i] = byte;                                              \
    return target;                                                                                            \
  }
#define __CLPOOL_COPY(to, from)                                                                                 \
  static inline __attribute__((overloadable)) to void* __clpool_memcpy(to void* target, from const void* source, \
                                                                       size_t n) {                              \
    for (size_t i = 0; i < n; ++i) ((to char*)target)[i] = ((from const char*)source)[i];                       \
    return target;                                                                                              \
  }
#define __CLPOOL_WRITERS(to)    \
  __CLPOOL_FILL(to)             \
  __CLPOOL_COPY(to, __global)   \
  __CLPOOL_COPY(to, __constant) \
  __CLPOOL_COPY(to, __local)    \
  __CLPOOL_COPY(to, __private)
__CLPOOL_WRITERS(__global)
__CLPOOL_WRITERS(__local)
__CLPOOL_WRITERS(__private)
#define __builtin_memset __clpool_memset
#define __builtin_memcpy __clpool_memcpy

// Hints. A false one must not cost a check.
#define __builtin_unreachable() ((void)0)
#define __builtin_assume_aligned(pointer, ...) (pointer)
#define __builtin_prefetch(pointer, ...) ((void)(pointer))
#define __builtin_expect_with_probability(value, expected, probability) __builtin_expect(value, expected)
#define __builtin_nontemporal_load(pointer) (*(pointer))
#define __builtin_nontemporal_store(value, pointer) ((void)(*(pointer) = (value)))

// The atomics that OpenCL C 3.0 requires of every device. Those of 1.2 do the same in relaxed order, at any scope.
#if __OPENCL_C_VERSION__ >= 200
typedef int __clpool_atomic_int;
typedef uint __clpool_atomic_uint;
typedef long __clpool_atomic_long;
typedef ulong __clpool_atomic_ulong;
typedef float __clpool_atomic_float;
#define atomic_int __clpool_atomic_int
#define atomic_uint __clpool_atomic_uint
#define atomic_long __clpool_atomic_long
#define atomic_ulong __clpool_atomic_ulong
#define atomic_float __clpool_atomic_float
#define atomic_flag __clpool_atomic_int

#define __CLPOOL_UNORDERED __clpool_refuse("atomics have only memory_order_relaxed here; name it in the _explicit form")
#define __CLPOOL_RELAXED(operation, order, ...) \
  __builtin_choose_expr(__builtin_constant_p(order) ? (order) == memory_order_relaxed : 0, operation, __CLPOOL_UNORDERED)

#define atomic_fetch_add(...) __CLPOOL_UNORDERED
#define atomic_fetch_sub(...) __CLPOOL_UNORDERED
#define atomic_fetch_min(...) __CLPOOL_UNORDERED
#define atomic_fetch_max(...) __CLPOOL_UNORDERED
#define atomic_fetch_and(...) __CLPOOL_UNORDERED
#define atomic_fetch_or(...) __CLPOOL_UNORDERED
#define atomic_fetch_xor(...) __CLPOOL_UNORDERED
#define atomic_exchange(...) __CLPOOL_UNORDERED
#define atomic_store(...) __CLPOOL_UNORDERED
#define atomic_load(...) __CLPOOL_UNORDERED
#define atomic_compare_exchange_strong(...) __CLPOOL_UNORDERED
#define atomic_compare_exchange_weak(...) __CLPOOL_UNORDERED
#define atomic_flag_test_and_set(...) __CLPOOL_UNORDERED
#define atomic_flag_clear(...) __CLPOOL_UNORDERED

#define atomic_fetch_add_explicit(p, value, ...) __CLPOOL_RELAXED(atom_add(p, value), __VA_ARGS__, 0)
#define atomic_fetch_sub_explicit(p, value, ...) __CLPOOL_RELAXED(atom_sub(p, value), __VA_ARGS__, 0)
#define atomic_fetch_min_explicit(p, value, ...) __CLPOOL_RELAXED(atom_min(p, value), __VA_ARGS__, 0)
#define atomic_fetch_max_explicit(p, value, ...) __CLPOOL_RELAXED(atom_max(p, value), __VA_ARGS__, 0)
#define atomic_fetch_and_explicit(p, value, ...) __CLPOOL_RELAXED(atom_and(p, value), __VA_ARGS__, 0)
#define atomic_fetch_or_explicit(p, value, ...) __CLPOOL_RELAXED(atom_or(p, value), __VA_ARGS__, 0)
#define atomic_fetch_xor_explicit(p, value, ...) __CLPOOL_RELAXED(atom_xor(p, value), __VA_ARGS__, 0)
#define atomic_exchange_explicit(p, value, ...) __CLPOOL_RELAXED(__clpool_exchange(p, value), __VA_ARGS__, 0)
#define atomic_store_explicit(p, value, ...) __CLPOOL_RELAXED((void)__clpool_exchange(p, value), __VA_ARGS__, 0)
#define atomic_load_explicit(p, ...) __CLPOOL_RELAXED(__clpool_load(p), __VA_ARGS__, 0)
#define atomic_compare_exchange_strong_explicit(p, expected, value, ...)             \
  __CLPOOL_RELAXED(({                                                                \
                     __auto_type __clpool_expected = (expected);                     \
                     __auto_type __clpool_old = *__clpool_expected;                  \
                     __auto_type __clpool_found = __clpool_swap(p, __clpool_old, value); \
                     (bool)(!__clpool_differ(__clpool_found, __clpool_old) ||        \
                            (*__clpool_expected = __clpool_found, false));           \
                   }),                                                               \
                   __VA_ARGS__, 0)
#define atomic_compare_exchange_weak_explicit atomic_compare_exchange_strong_explicit
#define atomic_flag_test_and_set_explicit(p, ...) ((bool)atomic_exchange_explicit(p, 1, __VA_ARGS__))
#define atomic_flag_clear_explicit(p, ...) atomic_store_explicit(p, 0, __VA_ARGS__)
#define atomic_init(p, value) ((void)(*(p) = (value)))
#define atomic_work_item_fence(flags, order, scope)                      \
  __builtin_choose_expr((scope) == memory_scope_work_group, mem_fence(flags), \
                        (void)__clpool_refuse("a fence has only memory_scope_work_group here"))

#define __CLPOOL_OVERLOAD static inline __attribute__((overloadable))
#define __CLPOOL_IN(space, T, bits, prefix)                                                    \
  __CLPOOL_OVERLOAD T __clpool_load(volatile const space T* p) { return *p; }                  \
  __CLPOOL_OVERLOAD T __clpool_exchange(volatile space T* p, T value) {                        \
    return as_##T(prefix##_xchg((volatile space bits*)p, as_##bits(value)));                   \
  }                                                                                            \
  __CLPOOL_OVERLOAD T __clpool_swap(volatile space T* p, T old, T value) {                     \
    return as_##T(prefix##_cmpxchg((volatile space bits*)p, as_##bits(old), as_##bits(value))); \
  }
#define __CLPOOL_ATOMIC(T, bits, prefix)  \
  __CLPOOL_IN(__global, T, bits, prefix) \
  __CLPOOL_IN(__local, T, bits, prefix)  \
  __CLPOOL_OVERLOAD bool __clpool_differ(T a, T b) { return as_##bits(a) != as_##bits(b); }
__CLPOOL_ATOMIC(int, int, atomic)
__CLPOOL_ATOMIC(uint, uint, atomic)
__CLPOOL_ATOMIC(float, uint, atomic)
#ifdef cl_khr_int64_base_atomics
__CLPOOL_ATOMIC(long, long, atom)
__CLPOOL_ATOMIC(ulong, ulong, atom)
#endif
#endif
