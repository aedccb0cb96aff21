"""Read git mirrors, commits, trees and submodules. Nothing here is specific to TVM."""
