// Read before a module that has launchers. Whatever a launcher's type, it is called with a list of `Given`,
// and the object file's symbols say what it takes, so that `args` are checked without loading it.
#include <type_traits>
#include <utility>

namespace fp8matrix {

struct Given {
    void *data;           // A value's bytes, a list's items or a tensor. Null for an empty optional.
    unsigned long count;  // Of a list's items.
};

enum Kind { other, pointer, integer, floating, record, tensor, list };  // As in objects.py.

template <class...>
struct Valid { using type = void; };
template <class T, class = void>
struct SizeOf { static constexpr int value = 0; };
template <class T>
struct SizeOf<T, std::enable_if_t<std::is_object<T>::value && sizeof(T) != 0>> {
    static constexpr int value = sizeof(T);
};

template <Kind its_kind, int its_size = 0, int its_inner_size = 0, bool is_optional = false>
struct Described {
    static constexpr Kind kind = its_kind;
    static constexpr int size = its_size, inner_size = its_inner_size;  // Inner: of what it points to or lists.
    static constexpr bool optional = is_optional;
};

template <class T>
constexpr Kind plain_kind() {
    return std::is_pointer<T>::value                              ? pointer
           : std::is_integral<T>::value || std::is_enum<T>::value ? integer
           : std::is_floating_point<T>::value                     ? floating
           : std::is_trivially_destructible<T>::value             ? record
                                                                  : other;
}

template <class T>
using Plain = Described<plain_kind<T>(), SizeOf<T>::value, SizeOf<std::remove_pointer_t<T>>::value>;

// A type is known by its members, so that no library's header is needed here.
template <class T, class = void>
struct Argument : Plain<T> {
    T &value;
    Argument(Given given) : value(*static_cast<T *>(given.data)) {}
};

// An `at::Tensor` is one pointer, and `data` points to such a pointer.
template <class T>
struct Argument<T, typename Valid<decltype(std::declval<T>().unsafeGetTensorImpl())>::type> : Described<tensor> {
    T value;
    Argument(Given given) : value(*static_cast<const T *>(given.data)) {}
};

// A tensor of torch's stable ABI owns its handle, which is the address of an `at::Tensor`.
template <class T>
struct Argument<T, typename Valid<decltype(std::declval<T>().get()),
                                  decltype(std::declval<T>().get_device_index())>::type>
    : Described<tensor> {
    using Handle = decltype(std::declval<T>().get());
    static Handle another(Handle handle) {
        aoti_torch_new_tensor_handle(handle, &handle);
        return handle;
    }
    T value;
    Argument(Given given) : value(another(static_cast<Handle>(given.data))) {}
};

template <class T, class Item = typename T::value_type>
using IfList = std::enable_if_t<std::is_integral<Item>::value &&
                                    std::is_constructible<T, const Item *, const Item *>::value,
                                typename Valid<decltype(std::declval<T>().size())>::type>;

template <class T>
struct Argument<T, IfList<T>> : Described<list, 0, sizeof(typename T::value_type)> {
    using Items = const typename T::value_type *;
    T value;
    Argument(Given given) : value(static_cast<Items>(given.data), static_cast<Items>(given.data) + given.count) {}
};

template <class T>
struct Argument<T, typename Valid<decltype(std::declval<T>().has_value()), typename T::value_type>::type>
    : Described<Argument<typename T::value_type>::kind, Argument<typename T::value_type>::size,
                Argument<typename T::value_type>::inner_size, true> {
    T value;
    Argument(Given given) : value(given.data ? T(std::move(Argument<typename T::value_type>(given).value)) : T()) {}
};

// Only its name matters. Position 0 is what the launcher returns.
template <int position, int kind, int size, int inner_size, bool optional, class T>
char parameter;

template <int position, class T, class A>
int describe() {
    asm volatile("" : : "r"(&parameter<position, A::kind, A::size, A::inner_size, A::optional, T>));
    return 0;
}

template <class P, class A>
P &&pass(A &&argument) { return static_cast<P &&>(argument.value); }

template <class Call>
long status(Call call, std::true_type) { return static_cast<long>(call()); }
template <class Call>
long status(Call call, std::false_type) { return static_cast<void>(call()), 0; }

template <class R, class... P, unsigned long... at>
long call_at(R (*launcher)(P...), const Given *given, std::index_sequence<at...>) {
    constexpr bool has_status = std::is_integral<R>::value || std::is_enum<R>::value;
    int described[] = {describe<0, R, Described<has_status ? integer : other>>(),
                       describe<at + 1, P, Argument<std::decay_t<P>>>()...};
    return status([&]() -> R { return launcher(pass<P>(Argument<std::decay_t<P>>(given[at]))...); },
                  std::integral_constant<bool, has_status>());
}

template <class R, class... P>
long call(R (*launcher)(P...), const Given *given) {
    return call_at(launcher, given, std::index_sequence_for<P...>());
}

template <class... P>
struct Overload {
    template <class R>
    static auto of(R (*launcher)(P...)) { return launcher; }
};

}  // namespace fp8matrix

#define FP8M_LAUNCHER(name, ...)                                                                  \
    extern "C" __attribute__((visibility("default"))) long name(const fp8matrix::Given *fp8matrix_given) { \
        return fp8matrix::call(__VA_ARGS__, fp8matrix_given);                                          \
    }
