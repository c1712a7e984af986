#pragma once

#include <clang/AST/Decl.h>

#include <string>

#include "proto/kernel.pb.h"

namespace clpool {

/// A kernel's parameters, attributes and needs, except for doubles. Refuses a parameter that a job could not bind.
wire::Kernel describe_kernel(const clang::FunctionDecl& function);

/// Such as "uint" or "float4". Empty for what is not a number or a vector.
std::string number_type_name(const clang::ASTContext& context, clang::QualType type);

/// What a pointer parameter's length is counted in: what it points to, without array dimensions.
clang::QualType element_type(const clang::ASTContext& context, clang::QualType pointer);

/// NOT_IMAGE for all but the images of OpenCL 1.2.
wire::ImageType image_type_of(clang::QualType type);
bool is_written_image(clang::QualType type);

}  // namespace clpool
