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
#else
#define CLP_PROVED 0
#endif
#define CLP_SPARED(word, bit) (CLP_PROVED || (CLPOOL_SPARED_##word >> bit & 1))
#define CLP_INDEX(spared, type) __typeof__(__builtin_choose_expr(spared, (type)0, (u##type)0))

#ifdef CLPOOL_KERNEL
#define CLP_BUILDS(kernel) (CLPOOL_KERNEL == kernel)
#else
#define CLP_BUILDS(kernel) 1
#endif

#ifdef CLPOOL_WINDOWS
#define CLP_WINDOWS 1
#else
#define CLP_WINDOWS 0
#endif

#ifdef CLPOOL_ALIASED
#define CLP_RESTRICT
#else
#define CLP_RESTRICT restrict
#endif

typedef struct {
  ulong global_size[3], global_offset[3], group_count[3], group_size[3], first_group[3], first_id[3], items[3];
  ulong dispatch;
  uint ragged, record;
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

// Stands for a struct or an array of no size. It is never a member, and never read or written through a pointer.
typedef struct {
  uchar unused;
} clp_nothing;

// One item's hidden state. Whatever uses it is inlined, so it lives in registers.
typedef struct {
  clp_header grid;
  uint fault;  // Of its first bad access, or 0: (site + 1) << 15 | object << 3 | write << 2 | what `fault_at` is.
  uint fault_at_low, fault_at_high;
  __local char* locals[CLP_LOCALS];

  // Memory for accesses that fail their checks. Only a CPU's code writes to it, or uses more than the first.
  __global char* spare_global;
  __constant char* spare_constant;
  __local char* spare_local;
  __private char* spare_private;

  // In item loops the driver runs one item for each group, and these say which of the group's items has its turn.
  bool looped;
  size_t id[3], index;
  __private char* saved[CLP_SAVED];
} clp_item;

// False, but the driver cannot know that.
#define CLP_NEVER(item) (item->grid.ragged > 1)

// The whole grid, as an item of one piece sees it.

// Masks choose the dimension. From branches, PoCL makes one load through a choice of its id variables, and aborts.
#define CLP_IF(condition, number) ((number) & -(size_t)(condition))
#define CLP_DIMENSION(F, otherwise) \
  (CLP_IF(d == 0, F(0)) | CLP_IF(d == 1, F(1)) | CLP_IF(d == 2, F(2)) | CLP_IF(d > 2, otherwise))
#define CLP_GRID(field, otherwise) \
  (d == 0 ? item->grid.field[0] : d == 1 ? item->grid.field[1] : d == 2 ? item->grid.field[2] : otherwise)

#define CLP_LOCAL_ID(d) (item->looped ? item->id[d] : get_local_id(d))
#define CLP_LOCAL_SIZE(d) (item->looped ? item->grid.group_size[d] : get_local_size(d))
#define CLP_LAUNCH_ID(d) (item->looped ? get_group_id(d) * item->grid.group_size[d] + item->id[d] : get_global_id(d))
#define CLP_GLOBAL_ID(d) (item->grid.first_id[d] + CLP_LAUNCH_ID(d))
#define CLP_GROUP_ID(d) (item->grid.first_group[d] + get_group_id(d))

CLP_INLINE size_t clp_get_global_id(clp_item* item, uint d) { return CLP_DIMENSION(CLP_GLOBAL_ID, 0); }
CLP_INLINE size_t clp_get_group_id(clp_item* item, uint d) { return CLP_DIMENSION(CLP_GROUP_ID, 0); }
CLP_INLINE size_t clp_get_local_id(clp_item* item, uint d) { return CLP_DIMENSION(CLP_LOCAL_ID, 0); }
CLP_INLINE size_t clp_get_local_size(clp_item* item, uint d) { return CLP_DIMENSION(CLP_LOCAL_SIZE, 1); }
CLP_INLINE size_t clp_get_enqueued_local_size(clp_item* item, uint d) { return clp_get_local_size(item, d); }
CLP_INLINE size_t clp_get_global_size(clp_item* item, uint d) { return CLP_GRID(global_size, 1); }
CLP_INLINE size_t clp_get_global_offset(clp_item* item, uint d) { return CLP_GRID(global_offset, 0); }
CLP_INLINE size_t clp_get_num_groups(clp_item* item, uint d) { return CLP_GRID(group_count, 1); }
CLP_INLINE uint clp_get_work_dim(clp_item* item) { return get_work_dim(); }
CLP_INLINE size_t clp_get_local_linear_id(clp_item* item) {
  return (CLP_LOCAL_ID(2) * CLP_LOCAL_SIZE(1) + CLP_LOCAL_ID(1)) * CLP_LOCAL_SIZE(0) + CLP_LOCAL_ID(0);
}
CLP_INLINE size_t clp_get_global_linear_id(clp_item* item) {
  const size_t x = clp_get_global_id(item, 0) - item->grid.global_offset[0];
  const size_t y = clp_get_global_id(item, 1) - item->grid.global_offset[1];
  const size_t z = clp_get_global_id(item, 2) - item->grid.global_offset[2];
  return (z * item->grid.global_size[1] + y) * item->grid.global_size[0] + x;
}
CLP_INLINE uint clp_group_items(clp_item* item) { return CLP_LOCAL_SIZE(0) * CLP_LOCAL_SIZE(1) * CLP_LOCAL_SIZE(2); }

CLP_INLINE bool clp_in_piece(clp_item* item) {
  if (!item->grid.ragged) return true;
  return (CLP_LAUNCH_ID(0) < item->grid.items[0]) & (CLP_LAUNCH_ID(1) < item->grid.items[1]) &
         (CLP_LAUNCH_ID(2) < item->grid.items[2]);
}

// Item loops. A turn takes some items from one barrier to their next. `stops` has the barrier at which each item waits,
// or 0 once it has ended. OpenCL has a whole group wait at one barrier, and then one turn takes it all. If a kernel parts
// its group, those at the first barrier in the source go on, one at a time, so that each still follows its own way.

#define CLP_AT_BARRIER 0x40000000u  // Without it a stop is only a pause, and so comes first.

typedef struct {
  uint from, next;
  size_t begin[3], end[3];
} clp_turn;

CLP_INLINE void clp_whole_turn(clp_item* item, clp_turn* turn) {
  turn->next = UINT_MAX;
  turn->begin[0] = turn->begin[1] = turn->begin[2] = 0;
  turn->end[0] = CLP_LOCAL_SIZE(0), turn->end[1] = CLP_LOCAL_SIZE(1), turn->end[2] = CLP_LOCAL_SIZE(2);
}

CLP_INLINE bool clp_next_turn(clp_item* item, clp_turn* turn, const uint* stops) {
  const uint items = clp_group_items(item), width = CLP_LOCAL_SIZE(0), height = CLP_LOCAL_SIZE(1);
  while (turn->next >= items || stops[turn->next] != turn->from) {
    if (turn->next < items) {
      ++turn->next;
      continue;
    }
    uint first = UINT_MAX, last = 0;
    for (size_t i = 0; i < items; ++i) {
      const uint stop = stops[i] - 1;
      first = stop < first ? stop : first;
      last = stop > last ? stop : last;
    }
    turn->from = first + 1;
    turn->next = 0;
    if (first != last) continue;
    clp_whole_turn(item, turn);
    return turn->from != 0;
  }
  const uint at = turn->next++;
  turn->begin[0] = at % width, turn->begin[1] = at / width % height, turn->begin[2] = at / width / height;
  turn->end[0] = turn->begin[0] + 1, turn->end[1] = turn->begin[1] + 1, turn->end[2] = turn->begin[2] + 1;
  return true;
}

#define CLP_TAKE_TURN(work)                                            \
  for (size_t z = turn.begin[2]; z < turn.end[2]; ++z)                 \
    for (size_t y = turn.begin[1]; y < turn.end[1]; ++y)               \
      for (size_t x = turn.begin[0]; x < turn.end[0]; ++x) {           \
        state.id[0] = x, state.id[1] = y, state.id[2] = z;             \
        state.index = clp_get_local_linear_id(item);                   \
        work;                                                          \
      }

// Pointers. `at` is the distance in bytes from `base`, where an object of `size` bytes starts, `skew` bytes past an
// aligned address. Where only a part of the object is resident, that runs from `low` to `size`. An index too large to
// scale sets `low` from CLP_FAR on, with its upper bits for the report. `at` only wraps, as a proof counts on that.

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
    p.low = CLP_PROVED || index + reach < 2 * reach ? p.low : CLP_FAR | index >> 2;       \
    return P##_step(p, index, scale);                                                                          \
  }                                                                                       \
  CLP_INLINE P P##_field(P p, ulong whole, ulong offset, ulong size) {                    \
    const bool ok = p.at >= p.low && p.at < clp_limit(p.size, whole) && p.at % whole == 0; \
    const ulong at = ok ? p.at + offset : 0;                                              \
    return P##_to(p.base + at, ok ? size : 0, p.object, p.skew + (uint)at);               \
  }                                                                                       \
  CLP_INLINE space char* P##_steer(bool ok, space char* address, space char* spare) {     \
    return ok ? address : spare;                                                          \
  }                                                                                       \
  CLP_INLINE ulong P##_address(P p) { return (size_t)p.base + p.at; }

CLP_INLINE ulong clp_limit(ulong size, ulong width) { return size < width ? 0 : size - width + 1; }

CLP_POINTER(__global, clp_global)
CLP_POINTER(__constant, clp_constant)
CLP_POINTER(__local, clp_local)
CLP_POINTER(__private, clp_private)

// Checks. A fault is only noted here, and not at all for site 0. On a GPU that takes no branch, so that the loads around it still overlap.

enum { CLP_AT_BYTE, CLP_AT_LONG_INDEX, CLP_AT_INT_INDEX, CLP_AT_UINT_INDEX };

CLP_INLINE bool clp_check(clp_item* item, bool ok, uint site, uint object, uint kind, ulong at) {
  if (site == 0) return ok;
  if (CLP_CPU && __builtin_expect(ok, true)) return true;
  const bool first = !ok & (item->fault == 0);
  item->fault = first ? site | object << 3 | kind : item->fault;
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

#define CLP_ALIGNED(spared, p, alignment) (spared || __builtin_expect(((uint)p.at + p.skew) % alignment == 0, true))
#define CLP_INSIDE(spared, p, width, alignment, site)                                                            \
  (spared ||                                                                                                     \
   clp_check(item, (p.at < clp_limit(p.size, width)) & (p.at >= p.low) & (((uint)p.at + p.skew) % alignment == 0), \
             site, p.object, CLP_AT_BYTE, p.low >= CLP_FAR ? p.low : p.at))
#define CLP_HAS(spared, p, kind, index, scale, site)                                                              \
  (spared ||                                                                                                      \
   clp_check(item, clp_is_below(kind, index, p.size / scale) & (!CLP_WINDOWS || index * scale >= p.low), site, \
             p.object, kind, index))

// In a loop that gathers, a GPU does best if no load is conditional: it can then hoist and overlap them. A load that
// fails its check is steered to the range's first element, or to spare memory, and its result is dropped.
#if CLP_PROVED || CLP_CPU || CLP_WINDOWS
#define CLP_GATHERS 0
#define CLP_UNROLL_GATHER
#define CLP_STEERED(spared, type, p, kind, index, scale) ((__global type*)p.base)[index]
#else
#define CLP_GATHERS 1
#define CLP_UNROLL_GATHER _Pragma("unroll 4")
#define CLP_STEERED(spared, type, p, kind, index, scale) \
  ((__global type*)(!spared && p.size < scale ? item->spare_global : p.base))[spared ? index : clp_steered(kind, index, p.size / scale)]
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

// Mesa's llvmpipe ends every loop after its first round, once a kernel's loops have made 65,535 in all.
CLP_INLINE void clp_report_cut_loops(clp_item* item, __global volatile clp_fault_record* record) {
  uint rounds = 0;
  for (uint i = 0; i < 2 + CLP_NEVER(item); ++i) rounds = rounds * rounds + 1;
  if (rounds != 2 && atomic_or(&record->claimed, 2) < 2) record->dispatch = item->grid.dispatch;
}

// Work that a group shares. In item loops it is quicker when the first item does it all.

CLP_INLINE uint clp_first_share(clp_item* item) {
  return item->looped && clp_get_local_linear_id(item) != 0 ? UINT_MAX : clp_get_local_linear_id(item);
}
CLP_INLINE uint clp_next_share(clp_item* item) { return item->looped ? 1 : clp_group_items(item); }

#define CLP_SHARED_FOR(i, count) for (uint i = clp_first_share(item); i < count; i += clp_next_share(item))

typedef uint __attribute__((may_alias)) clp_word;
typedef uint4 __attribute__((may_alias)) clp_wide_word;

CLP_INLINE void clp_clear(clp_item* item, __local char* bytes, uint size) {
  CLP_SHARED_FOR(i, size / 4) ((__local clp_word*)bytes)[i] = 0;
  CLP_SHARED_FOR(i, size % 4) bytes[size - 1 - i] = 0;
}

CLP_INLINE void clp_clear_private(__private char* bytes, uint size, uint alignment) {
  const uint words = alignment < 4 ? 0 : size / 4;
  for (uint i = 0; i < words; ++i) ((__private clp_word*)bytes)[i] = 0;
  for (uint i = 4 * words; i < size; ++i) bytes[i] = 0;
}

CLP_INLINE ulong clp_reverse_bytes(ulong x) { return as_ulong(as_uchar8(x).s76543210); }
CLP_INLINE ulong clp_reverse_bits(ulong x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  // The rotation keeps Oclgrind's optimiser from making an instruction that its interpreter lacks.
  x = rotate((x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333), 0UL);
  return clp_reverse_bytes((x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f));
}

// More elements than any local memory has, so that a longer copy is sure to fault, and soon ends.
#define CLP_LONGEST_COPY (1UL << 23)
