// The start of every rewritten source. The structs mirror worker/launch_abi.hpp.

#define CLP_INLINE static inline __attribute__((always_inline))

#ifdef CLPOOL_STRICT
#pragma OPENCL FP_CONTRACT OFF
#define CLP_STRICT 1
#else
#define CLP_STRICT 0
#endif

#ifdef CLPOOL_PROVED
#define CLP_PROVED 1
typedef int clp_index_uint;
typedef long clp_index_ulong;
#else
#define CLP_PROVED 0
typedef uint clp_index_uint;
typedef ulong clp_index_ulong;
#endif

#ifdef CLPOOL_WINDOWS
#define CLP_WINDOWS 1
#else
#define CLP_WINDOWS 0
#endif

typedef struct {
  ulong global_size[3], global_offset[3], group_count[3], first_group[3], first_id[3], items[3], dispatch, ragged;
} clp_header;

typedef struct {
  ulong offset, length, begin, end;
} clp_window;

#ifdef CLPOOL_NO_OFFSETS
#define CLP_OFFSET(window) 0
#else
#define CLP_OFFSET(window) window.offset
#endif

typedef struct {
  uint claimed, site, object, is_write;
  ulong dispatch;
  long index;
  ulong size;
} clp_fault_record;

// One item's hidden state. Whatever uses it is inlined, so it lives in registers.
typedef struct {
  clp_header grid;
  uint fault;  // Of its first bad access, or 0: (site + 1) << 15 | object << 3 | write << 2 | what `fault_at` is.
  uint fault_at_low, fault_at_high;
  ulong zero;            // Added to sizes and local ids. For some kernels the driver cannot tell that it is 0.
  __global char* spare;  // Memory that can always be read.
  __local char* locals[CLP_LOCALS];
} clp_item;

// The whole grid, as an item of one piece sees it.

#define CLP_GRID(field, otherwise) \
  (d == 0 ? item->grid.field[0] : d == 1 ? item->grid.field[1] : d == 2 ? item->grid.field[2] : otherwise)

CLP_INLINE size_t clp_get_global_id(clp_item* item, uint d) {
  return d == 0   ? item->grid.first_id[0] + get_global_id(0)
         : d == 1 ? item->grid.first_id[1] + get_global_id(1)
         : d == 2 ? item->grid.first_id[2] + get_global_id(2)
                  : 0;
}
CLP_INLINE size_t clp_get_group_id(clp_item* item, uint d) {
  return d == 0   ? item->grid.first_group[0] + get_group_id(0)
         : d == 1 ? item->grid.first_group[1] + get_group_id(1)
         : d == 2 ? item->grid.first_group[2] + get_group_id(2)
                  : 0;
}
CLP_INLINE size_t clp_get_local_id(clp_item* item, uint d) {
  const size_t id = d == 0 ? get_local_id(0) : d == 1 ? get_local_id(1) : d == 2 ? get_local_id(2) : 0;
  return id + item->zero;
}
CLP_INLINE size_t clp_get_local_size(clp_item* item, uint d) {
  return d == 0 ? get_local_size(0) : d == 1 ? get_local_size(1) : d == 2 ? get_local_size(2) : 1;
}
CLP_INLINE size_t clp_get_enqueued_local_size(clp_item* item, uint d) { return clp_get_local_size(item, d); }
CLP_INLINE size_t clp_get_global_size(clp_item* item, uint d) { return CLP_GRID(global_size, 1); }
CLP_INLINE size_t clp_get_global_offset(clp_item* item, uint d) { return CLP_GRID(global_offset, 0); }
CLP_INLINE size_t clp_get_num_groups(clp_item* item, uint d) { return CLP_GRID(group_count, 1); }
CLP_INLINE uint clp_get_work_dim(clp_item* item) { return get_work_dim(); }
CLP_INLINE size_t clp_get_local_linear_id(clp_item* item) {
  return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}
CLP_INLINE size_t clp_get_global_linear_id(clp_item* item) {
  const size_t x = clp_get_global_id(item, 0) - item->grid.global_offset[0];
  const size_t y = clp_get_global_id(item, 1) - item->grid.global_offset[1];
  const size_t z = clp_get_global_id(item, 2) - item->grid.global_offset[2];
  return (z * item->grid.global_size[1] + y) * item->grid.global_size[0] + x;
}
CLP_INLINE uint clp_group_items(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }

CLP_INLINE bool clp_in_piece(clp_item* item) {
  if (!item->grid.ragged) return true;
  return (get_global_id(0) < item->grid.items[0]) & (get_global_id(1) < item->grid.items[1]) &
         (get_global_id(2) < item->grid.items[2]);
}

// Pointers. `at` is the distance in bytes from `base`, where an object of `size` bytes starts, `skew` bytes past an
// aligned address. An index too large to scale parks `at` from CLP_FAR on, and keeps its upper bits for the report.
// Where only a part of the object is resident, that runs from `low` to `size`.

#define CLP_FAR (1UL << 62)

#define CLP_POINTER(space, P)                                                             \
  typedef struct {                                                                        \
    space char* base;                                                                     \
    ulong size, at, low;                                                                  \
    uint object, skew;                                                                    \
  } P;                                                                                    \
  CLP_INLINE P P##_to(space char* base, ulong size, uint object, uint skew) {             \
    P p = {base, size, 0, 0, object, skew};                                               \
    return p;                                                                             \
  }                                                                                       \
  CLP_INLINE P P##_resident(P p, ulong begin, ulong end) {                                \
    if (CLP_WINDOWS) p.low = begin, p.size = end;                                         \
    return p;                                                                             \
  }                                                                                       \
  CLP_INLINE P P##_step(P p, ulong index, ulong scale) {                                  \
    p.at += index * scale;                                                                \
    return p;                                                                             \
  }                                                                                       \
  CLP_INLINE P P##_leap(P p, ulong index, ulong scale, ulong reach) {                     \
    p.at = CLP_PROVED || index + reach < 2 * reach ? p.at + index * scale : CLP_FAR | index >> 2; \
    return p;                                                                             \
  }                                                                                       \
  CLP_INLINE P P##_field(P p, ulong whole, ulong offset, ulong size) {                    \
    const bool ok = p.at < clp_limit(p.size, whole) && p.at % whole == 0;                 \
    const ulong at = ok ? p.at + offset : 0;                                              \
    return P##_to(p.base + at, ok ? size : 0, p.object, p.skew + (uint)at);               \
  }                                                                                       \
  CLP_INLINE ulong P##_address(P p) { return (size_t)p.base + p.at; }

CLP_INLINE ulong clp_limit(ulong size, ulong width) { return size < width ? 0 : size - width + 1; }

CLP_POINTER(__global, clp_global)
CLP_POINTER(__constant, clp_constant)
CLP_POINTER(__local, clp_local)
CLP_POINTER(__private, clp_private)

// Checks. A fault is only noted here. On a GPU that takes no branch, so that the loads around it still overlap.

enum { CLP_AT_BYTE, CLP_AT_LONG_INDEX, CLP_AT_INT_INDEX, CLP_AT_UINT_INDEX };

CLP_INLINE bool clp_check(clp_item* item, bool ok, uint fault, uint kind, ulong at) {
  if (CLP_CPU && __builtin_expect(ok, true)) return true;
  const bool first = !ok & (item->fault == 0);
  item->fault = first ? fault | kind : item->fault;
  item->fault_at_low = first ? (uint)at : item->fault_at_low;
  if (kind <= CLP_AT_LONG_INDEX) item->fault_at_high = first ? (uint)(at >> 32) : item->fault_at_high;
  return ok;
}

// One 32-bit comparison does for a 32-bit index.
CLP_INLINE bool clp_is_below(uint kind, ulong index, ulong count) {
  if (kind == CLP_AT_INT_INDEX) return (uint)index < (count >> 31 ? 1u << 31 : (uint)count);
  if (kind == CLP_AT_UINT_INDEX) return ((uint)index < (uint)count) | (count >> 32 != 0);
  return index < count;
}

#define CLP_PROVED_global CLP_PROVED
#define CLP_PROVED_constant CLP_PROVED
#define CLP_PROVED_private CLP_PROVED
#ifdef CLPOOL_LOCAL_PROVED
#define CLP_PROVED_local 1
#else
#define CLP_PROVED_local CLP_PROVED
#endif

#define CLP_FROM(p, at) (!CLP_WINDOWS || at >= p.low)
#define CLP_INSIDE(space, p, width, alignment, site)                                                                 \
  (CLP_PROVED_##space ||                                                                                             \
   clp_check(item, (p.at < clp_limit(p.size, width)) & CLP_FROM(p, p.at) & (((uint)p.at + p.skew) % alignment == 0), \
             site | p.object << 3, CLP_AT_BYTE, p.at))
#define CLP_HAS(space, p, kind, index, scale, site)                                     \
  (CLP_PROVED_##space ||                                                                \
   clp_check(item, clp_is_below(kind, index, p.size / scale) & CLP_FROM(p, index * scale), \
             site | p.object << 3, kind, index))

// In a loop that gathers, a GPU does best if no load is conditional: it can then hoist and overlap them. A load that
// fails its check is steered to the range's first element, or to spare memory, and its result is dropped.
#if CLP_PROVED || CLP_CPU || CLP_WINDOWS
#define CLP_GATHERS 0
#define CLP_UNROLL_GATHER
#define CLP_STEERED(type, p, kind, index, scale) ((__global type*)p.base)[index]
#else
#define CLP_GATHERS 1
#define CLP_UNROLL_GATHER _Pragma("unroll 4")
#define CLP_STEERED(type, p, kind, index, scale) \
  ((__global type*)(p.size < scale ? item->spare : p.base))[clp_steered(kind, index, p.size / scale)]
CLP_INLINE ulong clp_steered(uint kind, ulong index, ulong count) {
  const bool ok = clp_is_below(kind, index, count);
  return kind == CLP_AT_LONG_INDEX ? (ok ? index : 0) : (ulong)(ok ? (uint)index : 0u);
}
#endif

CLP_INLINE uint clp_faulted_object(clp_item* item) { return item->fault >> 3 & 4095; }

CLP_INLINE void clp_report(clp_item* item, __global volatile clp_fault_record* record, ulong size, long element) {
  if (record->claimed != 0 || atomic_cmpxchg(&record->claimed, 0, 1) != 0) return;
  const uint kind = item->fault & 3;
  const uint low = item->fault_at_low, sign = kind == CLP_AT_INT_INDEX ? (int)low >> 31 : 0;
  const long at = (ulong)(kind <= CLP_AT_LONG_INDEX ? item->fault_at_high : sign) << 32 | low;
  record->site = (item->fault >> 15) - 1;
  record->object = clp_faulted_object(item);
  record->is_write = item->fault >> 2 & 1;
  record->dispatch = item->grid.dispatch;
  record->index = kind != CLP_AT_BYTE ? at : at >= (long)CLP_FAR ? at << 2 : at / element - (at % element < 0);
  record->size = size / element;
}

// Work that a group shares. A CPU runs a group's items in turn, and is quicker when the first does it all.

CLP_INLINE uint clp_first_share(clp_item* item) {
  return CLP_CPU && clp_get_local_linear_id(item) != 0 ? UINT_MAX : clp_get_local_linear_id(item);
}
CLP_INLINE uint clp_next_share(void) { return CLP_CPU ? 1 : clp_group_items(); }

#define CLP_SHARED_FOR(i, count) for (uint i = clp_first_share(item); i < count; i += clp_next_share())

typedef uint __attribute__((may_alias)) clp_word;
typedef uint4 __attribute__((may_alias)) clp_wide_word;

// A shared loop of one round is avoided, as PoCL 3.1 miscompiles what the optimiser makes of it.
CLP_INLINE void clp_clear(clp_item* item, __local char* bytes, uint size) {
  const uint words = size < 8 ? 0 : size / 4;
  CLP_SHARED_FOR(i, words) ((__local clp_word*)bytes)[i] = 0;
  if (size == 4 * words || clp_first_share(item) != 0) return;
#pragma unroll
  for (uint i = 0; i < 7; ++i)
    if (4 * words + i < size) bytes[4 * words + i] = 0;
}

// More elements than any local memory has, so that a longer copy is sure to fault, and soon ends.
#define CLP_LONGEST_COPY (1UL << 23)
