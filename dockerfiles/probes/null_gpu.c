// A GPU that acknowledges all work and runs none, as a model for ROCm's libhsakmt. It is also preloaded, to learn
// which kernels a library registers. It includes only the compiler's own headers, so any C compiler builds it.
#include <stddef.h>
#include <stdint.h>

#define READ(place) __atomic_load_n(place, __ATOMIC_ACQUIRE)
#define WRITE(place, value) __atomic_store_n(place, value, __ATOMIC_RELEASE)

// From glibc.
enum { RTLD_LAZY = 1, RTLD_NOLOAD = 4 };
struct symbol_info { const char *file, *base, *name, *address; };
int dladdr(const void *address, struct symbol_info *info);
void *dlopen(const char *file, int flags);
void *dlsym(void *library, const char *name);
void *calloc(size_t count, size_t size);
void *__memset_chk(void *start, int byte, size_t size, size_t room);
int pthread_create(unsigned long *thread, const void *attributes, void *(*run)(void *), void *argument);
int pthread_join(unsigned long thread, void **result);
int usleep(unsigned microseconds);

// Queues, as hsakmtmodeliface.h, hsa.h and amd_hsa_signal.h lay them out. Addresses count from the aperture.

struct queue_layout { uint64_t ring, write_index, read_index, doorbell; uint32_t ring_bytes, type; };
struct packet { uint16_t header, unused[3]; uint64_t waits_for[5], reserved, completion; };
struct signal { int64_t kind, value; uint64_t mailbox; uint32_t event; };
struct queue { struct queue_layout layout; unsigned long thread; int closed; };
enum { PACKET_TYPE = 0xff, INVALID_PACKET = 1, BARRIER_AND = 3, IDLE_MICROSECONDS = 50 };

static char *aperture;
static void (*raise_event)(void *context, unsigned event);
static void *event_context;

static struct signal *signal_at(uint64_t address) { return (struct signal *)(aperture + address); }

static int is_ready(struct packet *packet) {
  int type = READ(&packet->header) & PACKET_TYPE;
  for (int slot = 0; type == BARRIER_AND && slot < 5; slot++)
    if (packet->waits_for[slot] && READ(&signal_at(packet->waits_for[slot])->value)) return 0;
  return type != INVALID_PACKET;
}

static void complete(struct signal *signal) {
  unsigned event = signal->event;  // the signal may be freed as soon as its value drops
  __atomic_fetch_sub(&signal->value, 1, __ATOMIC_RELEASE);
  if (event) raise_event(event_context, event);
}

static void *drain(void *argument) {
  struct queue *queue = argument;
  struct packet *ring = (struct packet *)(aperture + queue->layout.ring);
  uint64_t *written = (uint64_t *)(aperture + queue->layout.write_index);
  uint64_t *taken = (uint64_t *)(aperture + queue->layout.read_index);
  while (!READ(&queue->closed)) {
    uint64_t index = READ(taken);
    struct packet *packet = &ring[index % (queue->layout.ring_bytes / sizeof *packet)];
    if (index >= READ(written) || !is_ready(packet)) {
      usleep(IDLE_MICROSECONDS);
      continue;
    }
    uint64_t completion = packet->completion;
    WRITE(&packet->header, INVALID_PACKET);
    WRITE(taken, index + 1);
    if (completion) complete(signal_at(completion));
  }
  return NULL;
}

// The model, in version 0.4 of the interface. There is one GPU, so its state is global.

enum { UNASKED, ASKED, CREATED } null_gpu_state;

static void ignore(void) {}

static void *create(void) {
  null_gpu_state = CREATED;
  return &aperture;
}

static void set_aperture(void *gpu, char *base, uint64_t size) { aperture = base; }

static void set_event_raiser(void *gpu, void (*raiser)(void *, unsigned), void *context) {
  raise_event = raiser;
  event_context = context;
}

static struct queue *open_queue(void *gpu, struct queue_layout *layout) {
  struct queue *queue = calloc(1, sizeof *queue);
  queue->layout = *layout;
  pthread_create(&queue->thread, NULL, drain, queue);
  return queue;
}

static void close_queue(void *gpu, struct queue *queue) {
  WRITE(&queue->closed, 1);
  pthread_join(queue->thread, NULL);
}

const void *get_hsakmt_model_functions(void) {
  static const struct {
    uint32_t major, minor;
    void *create, *destroy, *set_global_aperture, *alloced_memory, *freed_memory, *set_notify_event, *set_wait_event,
        *register_queue, *set_set_event, *destroy_queue;
  } model = {0, 4, create, ignore, set_aperture, ignore, ignore, ignore, ignore, open_queue, set_event_raiser, close_queue};
  null_gpu_state = ASKED;
  return &model;
}

// Between asking for the model and creating it, hsaKmtOpenKFD sizes a buffer by a count that it never set, and
// clears up to 4 GB. A block that large comes from the kernel already cleared.
void *memset(void *start, int byte, size_t size) {
  if (null_gpu_state == ASKED && byte == 0 && size > 32 << 20) return start;
  return __memset_chk(start, byte, size, size);
}

// What clang's start-up code calls for each source file of a library: once for its bundle, then once for each kernel.

struct fat_binary { uint32_t magic, version; const void *bundle; };

void (*null_gpu_on_kernel)(const void *bundle, const void *stub, const char *name);
static void *first_caller;  // the HIP runtime is among its dependencies, though not always in the global scope
static const void *current_bundle;

void *__hipRegisterFatBinary(const struct fat_binary *binary) {
  static __typeof__(__hipRegisterFatBinary) *in_runtime;
  if (!in_runtime) {
    struct symbol_info caller;
    dladdr(binary, &caller);
    first_caller = dlopen(caller.file, RTLD_LAZY | RTLD_NOLOAD);
    in_runtime = dlsym(first_caller, __func__);
  }
  current_bundle = binary->bundle;
  return in_runtime(binary);
}

void __hipRegisterFunction(void *module, const void *stub, char *device_function, const char *name, unsigned threads,
                           void *thread_id, void *block_id, void *block_size, void *grid_size, int *wave_size) {
  static __typeof__(__hipRegisterFunction) *in_runtime;
  if (!in_runtime) in_runtime = dlsym(first_caller, __func__);
  if (null_gpu_on_kernel) null_gpu_on_kernel(current_bundle, stub, name);
  in_runtime(module, stub, device_function, name, threads, thread_id, block_id, block_size, grid_size, wave_size);
}
