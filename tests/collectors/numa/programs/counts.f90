! Writes 100,000 elements, and then reads and writes each ten times. Printing one is libgfortran's doing.
module steps
contains
  subroutine fill(field)
    real(8), contiguous :: field(:)
    field = 0
  end subroutine

  subroutine update(field)
    real(8), contiguous :: field(:)
    field = field + 1
  end subroutine
end module

program counts
  use steps
  implicit none
  real(8), allocatable :: field(:)
  integer :: round
  allocate (field(100000))
  call fill(field)
  do round = 1, 10
    call update(field)
  end do
  print *, field(size(field) - command_argument_count())
  deallocate (field)
end program
