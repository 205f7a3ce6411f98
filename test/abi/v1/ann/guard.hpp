/* For plugins in C++: no exception may cross into the host, so this turns each into an error. */
#ifndef ANN_GUARD_HPP
#define ANN_GUARD_HPP

#include <new>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "sdk.h"

namespace ann {

/* Throw this for what the plugin cannot do by design. */
struct unsupported : std::runtime_error {
    explicit unsupported(const std::string &cause) : std::runtime_error(cause) {}
};

/* Runs the body of a call: `return ann::guard(error, [&] { ... });`. A body reports failure by
 * throwing, and one that returns a status does not compile, since that would be lost. */
template <typename Body> ann_status guard(ann_message *error, Body body) noexcept {
    static_assert(std::is_void<decltype(body())>::value, "throw, and return nothing");
    try {
        body();
        return ANN_OK;
    } catch (const std::bad_alloc &) {
        return ann_fail(error, ANN_OUT_OF_MEMORY, "out of memory");
    } catch (const unsupported &refusal) {
        return ann_fail(error, ANN_UNSUPPORTED, "%s", refusal.what());
    } catch (const std::exception &failure) {
        return ann_fail(error, ANN_FAILED, "%s", failure.what());
    } catch (...) {
        return ann_fail(error, ANN_FAILED, "an exception that is no std::exception");
    }
}

} // namespace ann

#endif
