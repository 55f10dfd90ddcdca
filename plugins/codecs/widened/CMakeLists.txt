weightmill_bundled_plugin(widened
  SOURCES plugin.cpp survey.cpp tables.cpp fit.cpp superblocks.cpp group_fitter.cpp scale_finder.cpp
          step_finder.cpp bounds.cpp palette.cpp model.cpp blocks.cpp
  KERNELS glance.cpp numbers.cpp scheme.cpp fixes.cpp
  LIBRARIES support-entropy)
