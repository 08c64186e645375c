! Heat flowing round a ring. Built as it is, each step allocates arrays that the source never mentions.
! Built with -DFIXED, it computes the same without them.
!
!     gfortran -cpp -O2 -g temporaries.f90 -o temporaries && tidemark run -- ./temporaries
module ring
  implicit none
contains
  subroutine diffuse(heat, next)
    real(8), intent(in) :: heat(:)
    real(8), intent(out) :: next(:)
#ifdef FIXED
    integer :: i, n
    n = size(heat)
    do i = 1, n
      next(i) = 0.5d0*heat(i) + 0.25d0*(heat(merge(1, i + 1, i == n)) + heat(merge(n, i - 1, i == 1)))
    end do
#else
    ! Each cshift puts its result in a temporary on the heap.
    next = 0.5d0*heat + 0.25d0*(cshift(heat, 1) + cshift(heat, -1))
#endif
  end subroutine
end module

program temporaries
  use ring
  implicit none
  real(8), allocatable :: heat(:), next(:)
  integer :: step

  allocate(heat(64), next(64))
  heat = 0
  heat(1) = 64
  do step = 1, 250000
    call diffuse(heat, next)
    call diffuse(next, heat)
  end do
  print '(a, f6.3)', 'heat in the first cell: ', heat(1)
end program
