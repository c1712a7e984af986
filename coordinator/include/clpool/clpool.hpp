#pragma once

// Everything but the Asio adapter, which is in <clpool/asio.hpp>.

#include <clpool/batch.hpp>
#include <clpool/error.hpp>
#include <clpool/obstacle.hpp>
#include <clpool/pool.hpp>
#include <clpool/session.hpp>
#include <clpool/work.hpp>
