// Each of these must hold both for the host's standard library and for kernels/std under NVRTC. Whoever includes
// this file decides which of the two `std` means.

static_assert(std::is_same_v<std::int8_t, signed char> && std::is_same_v<std::uint8_t, unsigned char>);
static_assert(std::is_same_v<std::int16_t, short> && std::is_same_v<std::uint16_t, unsigned short>);
static_assert(std::is_same_v<std::int32_t, int> && std::is_same_v<std::uint32_t, unsigned>);
static_assert(std::is_same_v<std::int64_t, long> && std::is_same_v<std::uint64_t, unsigned long>);
static_assert(sizeof(std::int64_t) == 8 && sizeof(std::uintptr_t) == sizeof(void*));
static_assert(std::is_same_v<std::size_t, decltype(sizeof(0))>);

using Three = std::integral_constant<int, 3>;
static_assert(Three::value == 3 && Three{} == 3 && Three{}() == 3 && noexcept(Three{}()));
static_assert(std::is_same_v<Three::value_type, int> && std::is_same_v<Three::type, Three>);
static_assert(std::is_same_v<std::true_type, std::integral_constant<bool, true>>);
static_assert(std::is_same_v<std::false_type, std::bool_constant<false>>);

static_assert(std::is_same<int, int>::value && !std::is_same_v<int, const int> && !std::is_same_v<int, int&>);
static_assert(std::is_same_v<std::is_same<int, int>::type, std::true_type>);
static_assert(std::is_same_v<std::is_same<char, signed char>::type, std::false_type>);
static_assert(std::is_same_v<std::conditional_t<true, int, char>, int>);
static_assert(std::is_same_v<std::conditional<false, int, char>::type, char>);

static_assert(std::is_same_v<std::index_sequence<4, 2>, std::integer_sequence<std::size_t, 4, 2>>);
static_assert(std::is_same_v<std::integer_sequence<short>::value_type, short>);
static_assert(std::is_same_v<std::make_index_sequence<0>, std::index_sequence<>>);
static_assert(std::is_same_v<std::make_index_sequence<1>, std::index_sequence<0>>);
static_assert(std::is_same_v<std::make_index_sequence<6>, std::index_sequence<0, 1, 2, 3, 4, 5>>);
static_assert(std::is_same_v<std::make_index_sequence<7>, std::index_sequence<0, 1, 2, 3, 4, 5, 6>>);
// Beyond the depth to which a compiler instantiates, so a step for each index would not compile.
static_assert(std::make_index_sequence<1001>::size() == 1001);

static_assert(std::min(2, -3) == -3 && std::max(2, -3) == 2);
static_assert(std::bit_cast<std::uint32_t>(1.0F) == 0x3f800000 && std::bit_cast<float>(0xc0000000U) == -2.0F);
// Of two equal values, both give the first.
static_assert(std::bit_cast<std::uint32_t>(std::min(0.0F, -0.0F)) == 0);
static_assert(std::bit_cast<std::uint32_t>(std::max(0.0F, -0.0F)) == 0);
