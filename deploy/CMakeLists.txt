find_package(Python3 REQUIRED)

set(manuals ${CMAKE_CURRENT_BINARY_DIR}/share)
add_custom_command(
  OUTPUT ${manuals}/man/man1/clpool.1.gz
  COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/manuals.py
          $<TARGET_FILE:clpool_cli> $<TARGET_FILE:clpoold> ${manuals}
  DEPENDS manuals.py clpool_cli clpoold
  VERBATIM)
add_custom_target(clpool_manuals ALL DEPENDS ${manuals}/man/man1/clpool.1.gz)

install(DIRECTORY ${manuals}/ TYPE DATA)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/kernels DESTINATION ${CMAKE_INSTALL_DATADIR}/clpool)
install(PROGRAMS clpool.sbatch DESTINATION ${CMAKE_INSTALL_DATADIR}/clpool)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC)
# libclpool has a copy of OpenSSL inside.
install(FILES /usr/share/doc/libssl-dev/copyright TYPE DOC RENAME openssl-copyright OPTIONAL)
install(FILES clpool.service clpool-nvidia.service DESTINATION lib/systemd/system)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME clpool.conf)
# A folder that is made only on the way to a file gets root's umask, which may shut out the service and the users.
foreach(folder lib ${CMAKE_INSTALL_DATADIR} ${CMAKE_INSTALL_DATADIR}/doc ${CMAKE_INSTALL_LIBDIR}/cmake)
  install(DIRECTORY DESTINATION ${folder}/clpool)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The clpool authors")
set(CPACK_PACKAGE_DESCRIPTION "Runs OpenCL kernels on the devices of other machines: from a shell, from C++,
or from an unchanged OpenCL program.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "init-system-helpers, systemd | systemd-standalone-sysusers | systemd-sysusers")
# A GPU's driver is often installed without apt.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "avahi-daemon, clinfo, oclgrind")
file(GLOB CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA CONFIGURE_DEPENDS debian/*)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
include(CPack)
